"""The steps that `preprocess` can name. A new one is a class here, under `@step`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar, Self, TypeVar

import numpy as np
from typing_extensions import override

from lowdim.errors import DegenerateData, InvalidTable, NotAvailable, cell, quoted
from lowdim.labels import Labels
from lowdim.matrix import Array
from lowdim.resources import expect, reserve
from lowdim.table import Table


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


@dataclass(frozen=True)
class Step(ABC):
    """A transformation of rows.

    Its fields are its parameters, which it takes from the options of the same names, and what `fit` has learned. They
    are stored with a model under those names.
    """

    name: ClassVar[str]
    streams: ClassVar[bool] = True
    """Whether `fit` has nothing to learn, so that a table can pass through in batches."""
    unknown_columns: ClassVar[UnknownColumns] = UnknownColumns.IGNORED
    """Anything else also means that one missing cell leaves its whole row unknown."""

    def fit(self, table: Table) -> Self:
        """Give the step with what it learns from the training rows."""
        return self

    @abstractmethod
    def transform(self, table: Table) -> Table:
        """Apply the step. The table that is given stays as it is."""

    def fit_transform(self, table: Table) -> tuple[Self, Table]:
        """Fit the step, and apply it to the same rows."""
        fitted = self.fit(table)
        return fitted, fitted.transform(table)

    def feature_names(self, names: Labels) -> Labels:
        """Give the names of the columns that come out, from those that go in."""
        return names

    def inverse(self, values: Array) -> Array:
        """Undo the step, for rows × features."""
        raise NotAvailable(
            f"preprocess={self.name} cannot be undone, so rows cannot be restored in their own units. "
            "To get them as they were analysed, preprocess them yourself and fit on that."
        )

    def _copy_within(self, table: Table, outside: Array, need: str) -> Array:
        """Give the values in memory of their own, unless a cell is `outside` what the step is defined for."""
        if outside.any():
            at = table.locate(outside)
            raise InvalidTable(
                f"preprocess={self.name} cannot take {cell(*at)}. It needs {need}.", *at, line=table.line(at)
            )
        reserve(3 * 8 * table.values.size)
        expect(cells=5 * table.values.size)
        return np.array(table.values, dtype=np.float64, order="C")  # A row then sums to the same bits from any format.


STEPS: dict[str, type[Step]] = {}
StepType = TypeVar("StepType", bound=type[Step])


def step(kind: StepType) -> StepType:
    """Offer a step in `preprocess`, under its name."""
    STEPS[kind.name] = kind
    return kind


@step
@dataclass(frozen=True)
class Log1p(Step):
    """log(1 + x)."""

    name = "log1p"

    @override
    def transform(self, table: Table) -> Table:
        values = self._copy_within(table, table.values <= -1, "values above −1")
        return replace(table, values=np.log1p(values, out=values))

    @override
    def inverse(self, values: Array) -> Array:
        restored: Array = np.expm1(values)
        return restored


@step
@dataclass(frozen=True)
class Relative(Step):
    """Each cell's share of its row's total."""

    name = "relative"
    unknown_columns = UnknownColumns.COUNTED

    @override
    def transform(self, table: Table) -> Table:
        values = self._copy_within(table, table.values < 0, "values that are not negative")
        if not (totals := values.sum(axis=1, keepdims=True)).all():
            row = table.index[int(totals.argmin())]
            raise DegenerateData(f"Row {quoted(row)} is all zeros, so it has no proportions. Leave it out.", row)
        return replace(table, values=np.divide(values, totals, out=values))


@step
@dataclass(frozen=True)
class Hellinger(Relative):
    """The square root of each cell's share of its row's total."""

    name = "hellinger"

    @override
    def transform(self, table: Table) -> Table:
        shares = super().transform(table)
        np.sqrt(shares.values, out=shares.values)
        return shares


@step
@dataclass(frozen=True)
class CentredLogRatio(Step):
    """log(x + pseudocount), less its row's mean."""

    name = "clr"
    unknown_columns = UnknownColumns.LEFT_OUT

    pseudocount: float = 0

    @override
    def transform(self, table: Table) -> Table:
        need = "values above zero; for counts with zeros, set a pseudocount such as 1"
        values = self._copy_within(table, table.values + self.pseudocount <= 0, need)
        np.log(values + self.pseudocount, out=values)
        for _ in range(2):  # What rounding leaves of a large mean would count as one more component.
            values -= values.mean(axis=1, keepdims=True)
        return replace(table, values=values)
