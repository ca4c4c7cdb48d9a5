"""The first step of every pipeline: missing cells are refused, dropped with their rows, or filled."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from lowdim.errors import Fix, InvalidTable, MissingValues, NotAvailable, as_query, cell, listed, quoted
from lowdim.labels import take
from lowdim.matrix import Array, Matrix, dense, marked, n_bytes, stored
from lowdim.numerics.impute import Imputer, fit_iterative
from lowdim.numerics.parallel import CACHE_CELLS, map_unordered, row_blocks
from lowdim.preprocessing.options import Missing, Preparing
from lowdim.resources import reserve
from lowdim.table import Table, require_samples

LARGEST = 1e145  # Sums of squares stay within float64.


DROP: Fix = {"missing": "drop"}
MEAN: Fix = {"missing": "mean"}
PREDICT: Fix = {"missing": "predict"}
_OUTCOMES = {
    "drop": "leave such rows out",
    "mean": "take each feature's mean",
    "iterative": "predict them from the other cells",
    "zero": "count what a sample does not list as 0",
    "predict": "place each row by the cells that it has",
}


@dataclass(frozen=True)
class Advice:
    """What a refusal of missing cells tells the caller: a sentence, and then whichever of the fixes would serve."""

    text: str = "Fill the gaps."
    fixes: Sequence[Fix] = ()

    def __str__(self) -> str:
        cures = ", or ".join(f"{as_query(fix)} to {_OUTCOMES[next(iter(fix.values()))]}" for fix in self.fixes)
        return f"{self.text} Or set {cures}." if cures else self.text


IN_BATCHES = Advice("Fill the gaps yourself, since rows that come in parts are not all seen at once.", [DROP])
AT_AN_UPDATE = Advice("Fill them or leave their rows out, since the model was not fitted with missing=drop.")


def lack_much(n_missing: Array, n_features: int) -> Array:
    """Mark the rows that means would draw well towards the origin: by about the share of cells that they lack."""
    return n_missing > max(1, n_features / 4)


def training_fixes(n_missing: Array, n_features: int, options: Preparing) -> list[Fix]:
    """The ways past gaps in a whole training table whose rows lack so many cells, the best first."""
    rank, count = min(len(n_missing) - 1, n_features), options.n_components
    count = count if isinstance(count, int) and count < rank else min(5, rank // 2)
    may_count = count and not getattr(options, "min_variance", None)
    iterative: list[Fix] = [{"missing": "iterative", "n_components": count}] if may_count else []
    filling = iterative if lack_much(n_missing, n_features).any() else [MEAN]
    n_whole = np.count_nonzero(n_missing == 0)
    if 2 * n_whole >= len(n_missing):
        return [DROP, *filling] if n_whole > 1 else filling
    return [*filling, DROP] if n_whole > 2 else filling


@dataclass(frozen=True)
class IterativePca:
    """The PCA by which `missing=iterative` is to learn its fills."""

    n_components: int
    center: bool
    scale: bool
    keeps_range: bool
    """Whether fills must stay above each feature's least value, so that later steps accept them."""


@dataclass(frozen=True)
class MissingCells:
    """A policy for missing cells, and what the training rows taught it. Each array has a value for each feature."""

    policy: Missing
    advice: Advice = Advice()
    iterative: IterativePca | None = None
    counts: Array = field(default_factory=lambda: np.empty(0))
    """Of the training table's missing cells."""
    means: Array | None = None
    """None until they are known. Where no cell is missing, the pipeline supplies them."""
    imputer: Imputer | None = None
    """As the last round of the fit left it."""
    n_samples: int = 0
    floors: Array | None = None
    converged: bool = True

    @property
    def fills(self) -> bool:
        """Tell whether the policy keeps rows with gaps."""
        return self.policy in ("mean", "iterative")

    def transform(self, table: Table) -> Table:
        """Give the rows with no cell missing."""
        missing = find_missing(table)
        return table if missing is None else self._handle(table, missing)

    def fit_transform(self, table: Table, options: Preparing) -> tuple[Self, Table]:
        """Learn from the training rows, and give them with no cell missing."""
        missing = find_missing(table)
        counts = np.zeros(len(table.columns), np.int64) if missing is None else missing.sum(axis=0)
        if counts.max() == len(table) > 1:
            empty = take(table.columns, np.flatnonzero(counts == len(table)))
            detail = f"These features have no values at all: {listed(empty)}. List them in exclude_features."
            raise MissingValues(detail, *table.locate(np.atleast_2d(counts == len(table))))
        if missing is not None and self.policy == "error":
            fixes = training_fixes(missing.sum(axis=1), len(counts), options)
            advice = Advice(fixes=fixes)
            if options.pivot and not options.absent_is_zero and _are_counts(table.values):
                advice = Advice(fixes=[{"absent_features": "zero"}, *fixes])
            raise refusal(table, missing, advice)
        fitted = replace(self, counts=counts)
        if self.iterative or (self.fills and missing is not None):  # New rows may have gaps though these have none.
            require_samples(len(table))
            fitted = fitted._learn(self._dense(table.values))
        complete = table if missing is None else fitted._handle(table, missing)
        require_samples(len(complete), dropped=len(table) - len(complete))
        return fitted, complete

    @cached_property
    def _predictor(self) -> Imputer | None:
        return self.imputer and self.imputer.predicting(self.n_samples)

    def _dense(self, values: Matrix) -> Array:
        return dense(values, f"missing={self.policy}", "Leave out the rows with missing cells")

    def _learn(self, values: Array) -> Self:
        reserve(5 * 8 * values.size)
        least = np.nanmin(values, axis=0).astype(np.float64)
        means = least + np.nanmean(values - least, axis=0)  # A constant column is filled with exactly itself.
        if (pca := self.iterative) is None:
            return replace(self, means=means)
        imputer, converged = fit_iterative(
            values, np.isnan(values), means, pca.n_components, center=pca.center, scale=pca.scale
        )
        floors = least if pca.keeps_range else None
        return replace(self, means=means, imputer=imputer, n_samples=len(values), floors=floors, converged=converged)

    def _handle(self, table: Table, missing: Array) -> Table:
        if self.policy == "drop":
            reserve(2 * n_bytes(table.values))
            return table.without(missing.sum(axis=1) > 0)
        if not self.fills or self.means is None:
            raise refusal(table, missing, self.advice)
        imputer = self._predictor if self.policy == "iterative" else Imputer.by_mean(self.means)
        if imputer is None:
            raise NotAvailable(
                "A PCoA under this metric has no way to predict a cell. Fill the gaps, or fit it again with "
                "missing=iterative and an n_components below the rank."
            )
        known, unknown = np.hsplit(self._dense(table.values), [len(self.means)])
        gaps = np.isnan(known)
        filled = imputer.fill(known, gaps)
        if self.floors is not None:
            filled = np.where(gaps, np.maximum(filled, self.floors), filled)
        return replace(table, values=np.hstack([filled, unknown]) if unknown.size else filled)


def _are_counts(values: Matrix) -> bool:
    """Whole numbers that leave out their zeros."""
    cells = stored(values[:1000])
    return bool(np.isnan(cells).any() and not ((cells <= 0) | (cells % 1 > 0)).any())


def require_complete(table: Table, advice: str) -> None:
    """Refuse a table with missing cells."""
    if (missing := find_missing(table)) is not None:
        raise refusal(table, missing, Advice(advice))


def refusal(table: Table, missing: Array, advice: Advice) -> MissingValues:
    """The error for the cells that `missing` marks."""
    n_missing, n_features = missing.sum(axis=1), len(table.columns)
    if n_missing.max() == n_features > 1:  # Filled, it would be a sample that nobody took.
        at, side = table.locate((n_missing == n_features)[:, None]), table.read_as.samples_in[:-1].title()
        fault = f"{side} {quoted(table.index[int(n_missing.argmax())])} has no values at all."
        advice = Advice("Remove it.", [DROP] if DROP in advice.fixes else [])
        return MissingValues(f"{fault} {advice}", *at, advice.fixes, table.line(at))
    if lack_much(n_missing, n_features).any():
        advice = replace(advice, fixes=[fix for fix in advice.fixes if fix != MEAN])
    at, count = table.locate(missing), np.count_nonzero(stored(missing))
    total, line = "A cell is missing:" if count == 1 else f"{count:,} cells are missing, such as", table.line(at)
    return MissingValues(f"{total} {cell(*at, line)}. {advice}", *at, advice.fixes, line)


def find_missing(table: Table) -> Matrix | None:
    """Mark the missing cells, or give None if there are none. Numbers that are too large to square are refused."""
    cells = stored(table.values)
    if _is_ordinary(cells if cells.ndim == 2 else cells[:, None]):
        return None
    if stored(extreme := marked(table.values, lambda cells: np.abs(cells) >= np.float64(LARGEST))).any():
        at = table.locate(extreme)
        detail = f"The number at {cell(*at)} is infinite, or beyond 1e145. Send finite numbers."
        raise InvalidTable(detail, *at, line=table.line(at))
    missing = marked(table.values, np.isnan)
    return missing if stored(missing).any() else None


def _is_ordinary(block: Array) -> bool:
    """Tell in one fast pass that no cell is missing or huge. NaN fails the comparison too."""
    if block.size > CACHE_CELLS and len(block) > 1:
        return all(map_unordered(_is_ordinary, [block[at] for at in row_blocks(block.shape)]))
    squares = np.vdot(block, block) if block.flags.c_contiguous else np.einsum("ij,ij->", block, block)
    return float(squares) < LARGEST**2
