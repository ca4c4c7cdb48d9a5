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
    result: Array
    if method == "log1p":
        result = np.log1p(rows, dtype=np.float64)
    elif method == "clr":
        result = np.log(np.add(rows, pseudocount, dtype=np.float64))
        result -= result.mean(axis=1, keepdims=True)
    else:
        result = rows / rows.sum(axis=1, keepdims=True, dtype=np.float64)
    return np.sqrt(result, out=result) if method == "hellinger" else result
