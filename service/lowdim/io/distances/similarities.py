"""Similarities: telling them from distances, and turning them into distances."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lowdim.errors import Fix, InvalidDistances, quoted
from lowdim.io.doubts import Doubt
from lowdim.io.vocabulary import means
from lowdim.labels import are_names, numbered
from lowdim.matrix import Array
from lowdim.resources import expect, reserve
from lowdim.table import Table

SLACK = 1e-3
"""The share by which a sample's similarity to itself may fall short. fastANI's can be just under 100."""
LEAST_IDENTITY = 60
"""Genomes that are less alike than this, in per cent, are not given an identity."""


def on_diagonal(values: Array) -> float | None:
    """Give the similarity of identical samples, if the diagonal is that one number and no cell is larger."""
    diagonal = values.diagonal()
    largest = float(np.fmax.reduce(diagonal))
    if not 0 < largest < np.inf or np.fmin.reduce(diagonal) < (1 - SLACK) * largest:
        return None
    expect(cells=values.size)
    top = float(np.fmax.reduce(values, axis=None))
    return None if top > (1 + SLACK) * largest else next((s for s in (1, 100) if abs(top - s) <= SLACK * s), top)


def refuse_undeclared(table: Table) -> None:
    """Refuse a square whose diagonal shows that it holds similarities."""
    if identical := on_diagonal(table.values):
        (fix, cure), label = _cure(table.values, identical), table.index[0]
        detail = f"The distance from {quoted(label)} to itself is not zero. These look like similarities. {cure}"
        raise InvalidDistances(detail, label, label, [fix])


def doubts(table: Table, column: str) -> Iterator[Doubt]:
    """For a square with no diagonal to tell by. `column` names the column of a list of pairs that it is from."""
    values = table.values
    if not np.isnan(values.diagonal()).all() or means(column, "distance"):
        return
    expect(cells=2 * values.size)
    least, most = (float(extreme.reduce(values, axis=None)) for extreme in (np.fmin, np.fmax))
    if means(column, "similarity") and most <= 100:
        identical, sign = 1 if most <= 1 else 100, f"The column {quoted(column)} is named like similarities"
    elif least >= LEAST_IDENTITY and most <= 100 and len(values) > 2:
        identical, sign = 100, f"The values all lie between {least:g} and {most:g}, as per cent identities do"
    elif most in (1, 100) and least < most and _rows_end_in(table, most):
        identical, sign = int(most), f"Each row ends in {most:g}, as in a triangle of similarities"
    else:
        return
    fix, cure = _cure(values, identical)
    detail = f"{sign}. {cure} If they are distances, set similarity=false."
    yield Doubt("looks_like_similarities", detail, [fix, {"similarity": False}], is_strong=True, error=InvalidDistances)


def _cure(values: Array, identical: float) -> tuple[Fix, str]:
    """Give the fix, and the same in words. An identity differs a little by direction, and fastANI takes the mean."""
    cure = f"Set similarity={identical:.15g} to analyse {identical:g} less each value"
    corner = values[:200, :200]
    if np.allclose(corner, corner.T, atol=0, equal_nan=True):
        return {"similarity": identical}, f"{cure}."
    return {"similarity": identical, "triangle": "mean"}, f"{cure}, and triangle=mean to average the two directions."


def _rows_end_in(table: Table, value: float) -> bool:
    """Tell whether a triangle with no labels, which was taken to lack its diagonal, has this value all along it."""
    values = table.values
    lacks_diagonal = len(values) > 3 and not are_names(table.index) and np.isnan(values.diagonal()).all()
    return bool(lacks_diagonal and (values.diagonal(-1) == value).all())


def with_own_diagonal(table: Table, identical: float) -> Table:
    """Give a triangle with no labels one sample fewer, if its rows end in the similarity of identical samples."""
    if table.read_as.format == "pairs" or not _rows_end_in(table, identical):
        return table
    reserve(3.1 * table.values.nbytes)
    expect(cells=4 * table.values.size)
    lower, labels = table.values[1:, :-1], numbered(len(table) - 1)
    return replace(table, values=np.where(np.tri(len(lower), dtype=bool), lower, lower.T), index=labels, columns=labels)


def square_to_distances(table: Table, identical: float) -> None:
    """Turn a square of similarities into distances, in its own memory."""
    diagonal = table.values.diagonal()
    if (unlike := np.abs(diagonal - identical) > SLACK * identical).any():
        label, value = table.index[int(unlike.argmax())], diagonal[unlike.argmax()]
        raise InvalidDistances(
            f"With similarity={identical:g}, that is the similarity of {quoted(label)} to itself, but the table has "
            f"{value:g}. Set similarity to the value on the diagonal, or leave it out for distances.",
            label,
            label,
        )
    np.fill_diagonal(table.values, identical)
    to_distances(table, identical, out=table.values)


def to_distances(table: Table, identical: float, out: Array | None = None) -> Table:
    """Give `identical` less each cell, and refuse a similarity that is above it by more than rounding."""
    reserve((1.2 if out is table.values else 2.2) * 8 * table.values.size)
    expect(cells=3 * table.values.size)
    if (above := table.values > (1 + 1e-6) * identical).any():
        row, column = table.locate(above)
        raise InvalidDistances(
            f"The similarity of {quoted(row)} to {quoted(column)} is above {identical:g}, that of identical samples. "
            "Correct it, or fit with the similarity of this table's scale.",
            row,
            column,
        )
    values = np.subtract(identical, table.values, out=out, dtype=np.float64)
    return replace(table, values=np.maximum(values, 0, out=values))
