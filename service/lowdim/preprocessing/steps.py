"""The steps that `preprocess` can name, and that of `top_features`. A new one is a class here, under `@step`."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from typing_extensions import override

from lowdim.errors import DegenerateData, InvalidOption, InvalidTable, quoted
from lowdim.labels import take
from lowdim.matrix import Array, by_row, dense, ordered_row_sums, with_stored
from lowdim.numerics import savgol, vst
from lowdim.numerics.moments import Moments
from lowdim.numerics.scaling import EPSILON
from lowdim.preprocessing import wavelengths
from lowdim.preprocessing.step import Staged, Step, UnknownColumns, float_copy, learned
from lowdim.table import Table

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
        self._refuse(table, lambda cells: cells <= -1, "values above −1")
        cells = float_copy(table.values)
        return _with_cells(table, np.log1p(cells, out=cells))

    @override
    def inverse(self, values: Array) -> Array:
        restored: Array = np.expm1(values)
        return restored


@dataclass(frozen=True)
class _OfShares(Step):
    """A step that starts from each cell's share of its row's total."""

    evens_totals = True
    unknown_columns = UnknownColumns.COUNTED

    def _shares(self, table: Table, total: float) -> Array:
        self._refuse(table, lambda cells: cells < 0, "values that are not negative")
        cells = float_copy(table.values)
        totals = _nonzero(table, ordered_row_sums(table.values), "is all zeros, so it has no proportions")
        return np.divide(cells, by_row(table.values, totals / total), out=cells)


@step
@dataclass(frozen=True)
class Relative(_OfShares):
    """Rows that sum to `total`."""

    name = "relative"

    total: float = 1

    @override
    def transform(self, table: Table) -> Table:
        return _with_cells(table, self._shares(table, self.total))


@step
@dataclass(frozen=True)
class Hellinger(_OfShares):
    """The square root of each cell's share of its row's total."""

    name = "hellinger"

    @override
    def transform(self, table: Table) -> Table:
        return _with_cells(table, np.sqrt(self._shares(table, 1)))


@step
@dataclass(frozen=True)
class CentredLogRatio(Step):
    """log(x + pseudocount), less its row's mean."""

    name = "clr"
    keeps_zeros = False
    unknown_columns = UnknownColumns.LEFT_OUT

    pseudocount: float = 0

    @override
    def transform(self, table: Table) -> Table:
        need = "values above zero; for counts with zeros, set a pseudocount such as 1"
        self._refuse(table, lambda cells: cells + self.pseudocount <= 0, need)
        return _with_cells(table, _row_centred(np.log(float_copy(table.values) + self.pseudocount)))


@step
@dataclass(frozen=True)
class VarianceStabilising(Step):
    """DESeq2's blind `vst`: counts over their sample's size factor, on a scale where variance no longer grows."""

    name = "vst"
    learns = "a trend of dispersion"
    keeps_zeros = False
    evens_totals = True
    unknown_columns = UnknownColumns.LEFT_OUT

    geometric_means: Array = learned()
    trend: Array = learned()

    @override
    def fit(self, rows: Staged) -> Self:
        table = rows.whole()
        self._require_counts(table)
        counts = dense(table.values, self.option, "Use preprocess=relative,log1p")
        if _are_normalised(counts):
            raise InvalidTable(
                f"{self.option} needs raw counts, and these are fractions that sum to the same in every sample, "
                "as CPM, TPM and shares do. Send the counts, or use preprocess=log1p."
            )
        means = vst.geometric_means(counts)
        return replace(self, geometric_means=means, trend=vst.dispersion_trend(counts, vst.size_factors(counts, means)))

    @override
    def transform(self, table: Table) -> Table:
        self._require_counts(table)
        counts = float_copy(table.values)
        factors = vst.size_factors(counts, self.geometric_means)
        _nonzero(table, factors, "has no counts of the features that every training sample had, so no size factor")
        return _with_cells(table, vst.stabilised(counts / factors[:, None], self.trend))

    @override
    def suits(self, n_inputs: int) -> bool:
        means, trend = self.geometric_means, self.trend
        fits = means.shape == (n_inputs,) and trend.shape == (2,)
        return fits and bool(min(*trend, means.min()) >= 0 and min(trend[0], means.max()) > 0)

    def _require_counts(self, table: Table) -> None:
        self._refuse(table, lambda cells: cells < 0, "counts, which are never negative")


@step
@dataclass(frozen=True)
class StandardNormalVariate(Step):
    """Each row less its mean, over its standard deviation."""

    name = "snv"
    keeps_zeros = False
    evens_totals = True
    unknown_columns = UnknownColumns.REFUSED

    @override
    def fit(self, rows: Staged) -> Self:
        wavelengths.require_only(rows.table.columns, self.option)
        return self

    @override
    def transform(self, table: Table) -> Table:
        centred = _row_centred(float_copy(table.values))
        std = np.linalg.norm(centred, axis=1) / np.sqrt(max(1, len(table.columns) - 1))
        std[std <= 2 * EPSILON * np.abs(table.values[:, 0])] = 0
        return _with_cells(table, centred / _nonzero(table, std, "is flat, so snv cannot scale it")[:, None])


@step
@dataclass(frozen=True)
class SavitzkyGolay(Step):
    """Each row smoothed, or differentiated, by a parabola through `window` neighbouring features."""

    name = "savgol"
    keeps_zeros = False
    unknown_columns = UnknownColumns.REFUSED

    window: int = 11
    derivative: int = 0

    @override
    def fit(self, rows: Staged) -> Self:
        names = rows.table.columns
        if self.window > len(names):
            raise InvalidOption(f"window is {self.window}, and there are {len(names)} features. Give a smaller one.")
        wavelengths.require_only(names, self.option)
        wavelengths.require_in_order(names, self.option)
        return self

    @override
    def transform(self, table: Table) -> Table:
        return _with_cells(table, savgol.filtered(float_copy(table.values), self.window, self.derivative))

    @override
    def suits(self, n_inputs: int) -> bool:
        return self.window <= n_inputs


@step
@dataclass(frozen=True)
class UnitLength(Step):
    """Rows of length 1. A row of zeros stays as it is, as in scikit-learn."""

    name = "l2"
    evens_totals = True
    unknown_columns = UnknownColumns.COUNTED

    @override
    def transform(self, table: Table) -> Table:
        cells = float_copy(table.values)
        lengths = np.sqrt(ordered_row_sums(with_stored(table.values, np.square(cells))))
        return _with_cells(table, np.divide(cells, by_row(table.values, np.where(lengths, lengths, 1)), out=cells))


@dataclass(frozen=True)
class TopFeatures(Step):
    """The features of highest variance, in their own order. Of those that tie, the first are kept."""

    name = "top_features"
    learns = "each feature's variance"
    keeps_all_columns = False

    top_features: int
    positions: Array = learned()

    @property
    @override
    def option(self) -> str:
        return self.name

    @override
    def fit(self, rows: Staged) -> Self:
        squares = rows.total(lambda block: Moments.of(block.values, diagonal=True)).squares
        mantissas, exponents = np.frexp(squares)
        falling = np.argsort(-np.ldexp(mantissas.round(11), exponents), kind="stable")  # Rounding must not part ties.
        return replace(self, positions=np.sort(falling[: self.top_features]))

    @override
    def transform(self, table: Table) -> Table:
        return table.select(self.positions)

    @override
    def kept(self, items: Any) -> Any:
        return take(items, self.positions)

    @override
    def suits(self, n_inputs: int) -> bool:
        at = self.positions
        is_list = np.shape(at) == (min(self.top_features, n_inputs),) and at.dtype.kind == "i"
        return is_list and bool((np.diff(at, prepend=-1, append=n_inputs) > 0).all())

    @override
    def inverse(self, values: Array) -> Array:
        return values


def _with_cells(table: Table, cells: Array) -> Table:
    return replace(table, values=with_stored(table.values, cells))


def _are_normalised(counts: Array) -> bool:
    """Estimated counts are fractions too, but their totals differ by more than CPM's do once genes are dropped."""
    totals = counts.sum(axis=1)
    return bool((counts[0] % 1).any() and np.ptp(totals) < 0.005 * totals.max())


def _row_centred(values: Array) -> Array:
    for _ in range(2):  # What rounding leaves of a large mean would count as one more component.
        values -= values.mean(axis=1, keepdims=True)
    return values


def _nonzero(table: Table, divisors: Array, fault: str) -> Array:
    """Give each row's divisor, and refuse a row whose divisor is zero."""
    if not divisors.all():
        row = table.index[int(divisors.argmin())]
        raise DegenerateData(f"Row {quoted(row)} {fault}. Leave it out.", row)
    return divisors
