"""Transformations of counts and compositions."""

from typing import Literal

import numpy as np

from lowdim.table import Array

Preprocess = Literal["none", "log1p", "relative", "hellinger", "clr"]

ACROSS_THE_ROW = ("relative", "hellinger", "clr")


def out_of_range(rows: Array, method: Preprocess, pseudocount: float) -> tuple[Array, str]:
    """Marks the cells that `method` is not defined for, and says what it needs."""
    if method == "log1p":
        return rows <= -1, "values above −1"
    if method == "clr":
        return rows + pseudocount <= 0, "values above zero; for counts with zeros, set a pseudocount such as 1"
    return rows < 0, "values that are not negative"


def preprocess(rows: Array, method: Preprocess, pseudocount: float) -> Array:
    result = np.array(rows, dtype=np.float64, order="C")  # A row then sums to the same bits from any format.
    if method == "log1p":
        return np.log1p(result, out=result)
    if method == "clr":
        np.log(result + pseudocount, out=result)
        for _ in range(2):  # What rounding leaves of a large mean would count as one more component.
            result -= result.mean(axis=1, keepdims=True)
        return result
    result /= result.sum(axis=1, keepdims=True)
    return np.sqrt(result, out=result) if method == "hellinger" else result
