"""What a preprocessing step is, and how a large table passes through several."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import reduce
from operator import add
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from lowdim.errors import InvalidTable, NotAvailable, cell
from lowdim.labels import take
from lowdim.matrix import Array, Matrix, dense, gathered, is_sparse, marked, n_bytes, rows_of, stored
from lowdim.numerics.parallel import in_shares, map_ahead, slices
from lowdim.resources import expect, reserve
from lowdim.table import Table

Summary = TypeVar("Summary")

BLOCK_CELLS = 2**18


class UnknownColumns(IntEnum):
    """What becomes of number columns that a model was not fitted on. Of several answers, the greatest holds.

    All but the first refuse such columns, unless the caller says that the training samples had zeros in them.
    """

    IGNORED = 0
    """They have no bearing on the answer."""
    COUNTED = 1
    """They take part, as in a row's total."""
    REFUSED = 2
    """Even zeros in them would have changed the fit."""
    LEFT_OUT = 3
    """They cancel out, as in log-ratios among the known columns."""


def learned() -> Any:
    """Declare a field of a step that `fit` fills in."""
    return field(default=None, metadata={"learned": True})


@dataclass(frozen=True)
class Step(ABC):
    """A transformation of each row on its own.

    Its fields are its parameters, which it takes from the options of the same names, and what it has `learned`. They
    are stored with a model under those names.
    """

    name: ClassVar[str]
    learns: ClassVar[str] = ""
    """What `fit` takes from all training rows together. A step that learns nothing can be streamed."""
    keeps_zeros: ClassVar[bool] = True
    """Whether a sparse table stays sparse. Any other step is given dense rows."""
    evens_totals: ClassVar[bool] = False
    """Whether a row and a multiple of it come out alike."""
    keeps_all_columns: ClassVar[bool] = True
    """False if only columns that it has chosen come out, so that no unknown one gets past it."""
    unknown_columns: ClassVar[UnknownColumns] = UnknownColumns.IGNORED
    """Anything else also means that one missing cell leaves its whole row unknown."""

    @classmethod
    def parameters(cls) -> set[str]:
        """Name the fields that are options."""
        return {each.name for each in fields(cls) if "learned" not in each.metadata}

    @property
    def as_asked(self) -> tuple[str, dict[str, Any]]:
        """Give its name and its parameters, without what it has learned."""
        return self.name, {name: getattr(self, name) for name in self.parameters()}

    @property
    def option(self) -> str:
        """Give the option that asks for the step, as a message names it."""
        return f"preprocess={self.name}"

    def fit(self, rows: "Staged") -> Self:
        """Give the step with what it learns from the training rows."""
        return self

    @abstractmethod
    def transform(self, table: Table) -> Table:
        """Apply the step. The table that is given stays as it is."""

    def kept(self, items: Any) -> Any:
        """Give labels, or an array, with an item for each column that comes out, from those for each that goes in."""
        return items

    def suits(self, n_inputs: int) -> bool:
        """Tell whether what a stored step has learned can serve rows of this length."""
        return True

    def inverse(self, values: Array) -> Array:
        """Undo the step, for rows × features."""
        raise NotAvailable(
            f"{self.option} cannot be undone, so rows cannot be restored in their own units. "
            "To get them as they were analysed, preprocess them yourself and fit on that."
        )

    def _refuse(self, table: Table, is_outside: Callable[[Array], Array], need: str) -> None:
        """Refuse a cell that is outside what the step is defined for."""
        if stored(outside := marked(table.values, is_outside)).any():
            at = table.locate(outside)
            raise InvalidTable(f"{self.option} cannot take {cell(*at)}. It needs {need}.", *at, line=table.line(at))


def kept_by(steps: Sequence[Step], items: Any) -> Any:
    """Give the items of the columns that come out of the steps, from those of the columns that go in."""
    for step in steps:
        items = step.kept(items)
    return items


def float_copy(values: Matrix) -> Array:
    """Give the `stored` cells in memory of their own, where a row sums to the same bits from any format."""
    return np.array(stored(values), dtype=np.float64, order="C")


@dataclass(frozen=True)
class Staged:
    """A table, and the steps that it has yet to pass. It passes a block at a time, so no stage between is held."""

    table: Table
    steps: Sequence[Step]

    def total(self, summarise: Callable[[Table], Summary]) -> Summary:
        """Give the sum of what a function makes of each block of rows, as it comes out of the steps."""
        return reduce(add, in_shares(lambda share: reduce(add, map(summarise, map(self._block, share))), self._spans()))

    def whole(self) -> Table:
        """Give all rows as they come out of the steps."""
        if not self.steps:
            return self.table
        table, columns = self.table, kept_by(self.steps, self.table.columns)
        self._reserve(len(columns))
        spans = self._spans()
        blocks = (map_ahead if len(spans) > 1 else map)(lambda at: self._block(at).values, spans)
        values = gathered(blocks, len(table), self._n_cells(len(columns)))
        described = {name: kept_by(self.steps, column) for name, column in table.feature_metadata.items()}
        return replace(table, values=values, columns=columns, feature_metadata=described)

    def _spans(self) -> list[slice]:
        n_cells = self._n_cells(len(self.table.columns))
        expect(cells=6 * n_cells * max(1, len(self.steps)))
        return slices(len(self.table), max(1, BLOCK_CELLS * len(self.table) // max(1, n_cells))) or [slice(0)]

    def _block(self, at: slice) -> Table:
        """Give some rows as they come out of the steps."""
        table = self.table
        block = Table(rows_of(table.values, at), take(table.index, at), table.columns, read_as=table.read_as)
        for step in self.steps:
            block = step.transform(block if step.keeps_zeros else replace(block, values=dense(block.values)))
        return block

    def _filling(self) -> Step | None:
        """Give the first step that makes a sparse table dense, if any does."""
        return next((step for step in self.steps if is_sparse(self.table.values) and not step.keeps_zeros), None)

    def _n_cells(self, n_columns: int) -> int:
        """Give the most cells that so many columns can hold after the steps."""
        every_cell = len(self.table) * n_columns
        return every_cell if self._filling() else min(every_cell, self.table.values.size)

    def _reserve(self, n_columns: int) -> None:
        is_dense = self._filling() or not is_sparse(self.table.values)
        needed = n_bytes(self.table.values) + (8 if is_dense else 12) * self._n_cells(n_columns)
        if step := self._filling():
            shape = f"{len(self.table):,} × {n_columns:,}"
            reserve(needed, f"{step.option} makes the sparse table dense, as {shape}. Set top_features")
        reserve(needed)
