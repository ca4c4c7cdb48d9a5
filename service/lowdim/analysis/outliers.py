"""Outliers by Hotelling's T², which is large far along the axes, and Q, which is large far from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from lowdim.analysis.blaming import Blaming
from lowdim.analysis.keeping import with_kept
from lowdim.analysis.tables import Page, Paging, make_room_for
from lowdim.errors import InvalidOption, NotAvailable
from lowdim.io.dataset import Dataset
from lowdim.io.options import Keeping
from lowdim.io.writers import Encoding
from lowdim.labels import Labels, take
from lowdim.matrix import Array, Selection, dense, first_columns
from lowdim.methods.model import Model
from lowdim.numerics import causes, gaps
from lowdim.numerics.limits import FEWEST_FOR_Q, LEVEL, rounding_q_limit, t2_limit, training_q_limit
from lowdim.numerics.pca_solution import PcaSolution, squared_norms
from lowdim.numerics.spikes import Spectrum
from lowdim.options import Count, Level, Options, option
from lowdim.preprocessing.missing import find_missing
from lowdim.preprocessing.options import NewRows
from lowdim.resources import expect, reserve
from lowdim.table import Column, Table

FEWEST_FOR_CONSTANT = 20  # A feature that stays the same in fewer rows may do so by chance.
FEWEST_A_COMPONENT = 10
MOST_MEMOS = 64
_FEWER_ROWS = "Send fewer rows, or set top instead"


class Monitoring(Options):
    """How rows are judged."""

    level: Level = option(LEVEL, "The share of ordinary rows that each limit admits.")
    explain: Literal["t2", "q"] | None = option(None, "Give each feature's share of this statistic instead.")
    top: Count | None = option(None, "Name so many features that are most to blame.", le=causes.MOST_CAUSES)
    n_components: Count | None = option(
        None, "Judge by the first so many components. `X-Components` says how many did."
    )

    @model_validator(mode="after")
    def _check_monitoring(self) -> Self:
        if self.explain and (self.says("level") or self.top):
            raise ValueError("explain gives every feature's share and no limits, so leave out level and top")
        return self


class OutliersQuery(Monitoring, Paging):
    """The options of `training_outliers`."""


class NewOutliersOptions(Monitoring, Encoding, Keeping, NewRows):
    """The options of `new_outliers`."""


@dataclass(frozen=True)
class _Measured:
    """Rows as they are judged. Each array has an entry for each row."""

    labels: Labels
    scores: Array
    q: Array
    n_missing: Array
    q_shares: Array
    """The share of a whole row's Q that the row's cells are expected to have; NaN if they are too few."""

    @property
    def is_complete(self) -> bool:
        return not np.count_nonzero(self.q_shares != 1)

    def rows(self, at: Selection) -> "_Measured":
        return _Measured(*(take(column, at) for column in vars(self).values()))

    def verdicts(self, solution: PcaSolution, t2_limit: float, q_limits: Array) -> Table:
        t2 = squared_norms(self.scores / np.sqrt(solution.eigenvalues))
        values = np.empty((len(t2), 4))
        values[:, 0], values[:, 1], values[:, 2], values[:, 3] = t2, self.q, t2_limit, q_limits
        outlier = (t2 > t2_limit) | (self.q > q_limits)
        if not self.is_complete:
            values[too_few := np.isnan(self.q_shares), :2] = np.nan
            outlier = np.ma.MaskedArray(outlier, too_few)
        flags: dict[str, Column] = {"outlier": outlier, "n_missing": self.n_missing}
        return Table(values, self.labels, ["t2", "q", "t2_limit", "q_limit"], flags)

    def explained(self, shares: Array, features: Labels) -> Table:
        return Table(np.where(np.isnan(self.q_shares[:, None]), np.nan, shares), self.labels, features)

    def t2_shares(self, solution: PcaSolution, cure: str) -> Array:
        n_cells = len(self.scores) * len(solution.vectors)
        reserve(24 * n_cells, cure)
        expect(cells=4 * n_cells, flops=2 * n_cells * len(solution.eigenvalues))
        return causes.t2_shares(solution, self.scores)

    def narrowed(self, limit: float, median: float) -> Array:
        """Give each row's Q limit. With gaps, Q's middle shrinks by its share, and its spread by the root of that."""
        if self.is_complete:
            return np.full(len(self.q), limit)
        with_gaps = self.q_shares * median + np.sqrt(self.q_shares) * (limit - median)
        limits: Array = np.where(self.q_shares < 1, with_gaps, limit).clip(0)
        return limits


def training_outliers(model: Model, query: OutliersQuery) -> Page:
    """Judge the training rows."""
    solution = judging_axes(model, query.n_components)
    measured = _training_rows(model, len(solution.eigenvalues))
    if query.explain == "q" and solution.residual:
        raise NotAvailable("A model does not keep its rows' residuals. POST the rows to this path with explain=q.")

    def explained(at: Selection) -> Table:
        rows = measured.rows(at)
        shares = rows.t2_shares(solution, "Page the table with limit")
        return rows.explained(shares if query.explain == "t2" else np.zeros_like(shares), model.pipeline.features)

    if query.explain:
        return query.page_of(len(measured.q), explained)
    _require_spare_samples(solution)
    q_limits = np.full(len(measured.q), np.nan)
    if solution.residual and np.count_nonzero(judged := ~np.isnan(measured.q_shares)) >= FEWEST_FOR_Q:
        whole_q = measured.q[judged] / measured.q_shares[judged]
        q_limits = measured.narrowed(training_q_limit(whole_q, query.level), float(np.median(whole_q)))
    limit = t2_limit(solution.scaling.n_samples, len(solution.eigenvalues), query.level, new=False)
    verdicts = measured.verdicts(solution, limit, q_limits)
    if not query.top:
        return query.page(verdicts)
    whole = model.ordination.subspace("outliers").solution
    residuals = model.training_rows().residuals_under(whole, len(solution.eigenvalues))
    flagged = np.flatnonzero(np.ma.filled(np.ma.asarray(verdicts.metadata["outlier"]), False))
    blaming = Blaming(solution, model.pipeline.features, measured.scores, residuals)
    return query.page(blaming.added_to(verdicts, flagged, query.top))


def new_outliers(model: Model, dataset: Dataset, options: NewOutliersOptions) -> Iterator[Table]:
    """Judge new rows, a batch at a time."""
    solution = judging_axes(model, options.n_components)
    batches = model.read(dataset, options)
    if options.keep_columns:
        return with_kept(replace(_judged(model, solution, batch, options), kept=batch.kept) for batch in batches)
    return (_judged(model, solution, batch, options) for batch in batches)


def _judged(model: Model, solution: PcaSolution, batch: Table, options: NewOutliersOptions) -> Table:
    rows, measured = _new_rows(model, solution, batch, options)
    if options.explain:
        shares = measured.t2_shares(solution, _FEWER_ROWS) if options.explain == "t2" else _q_by_feature(solution, rows)
        return measured.explained(shares, model.pipeline.features)
    limits = _NewLimits.kept_by(model, solution, options.level)
    verdicts = measured.verdicts(solution, limits.t2, limits.of_q(solution, rows, measured))
    if not options.top:
        return verdicts
    blaming = Blaming(solution, model.pipeline.features, measured.scores, lambda at: solution.residuals(rows[at]))
    return blaming.added_to(verdicts, np.flatnonzero(~np.isnan(measured.q_shares)), options.top)


def _q_by_feature(solution: PcaSolution, rows: Array) -> Array:
    shares: Array = np.square(solution.residuals(dense(rows, "explain=q", _FEWER_ROWS)))
    return shares


def judging_axes(model: Model, n_components: int | None) -> PcaSolution:
    """The components that judge a row: the first so many, or by default those that the fit was asked for.

    With few rows, each component of noise belongs to one row, and marks it. So if nobody chose a count, only those
    above the noise are used.
    """
    solution = model.ordination.subspace("outliers").solution
    n_kept, asked = len(solution.eigenvalues), model.summary.options
    if n_components and n_components > n_kept:
        detail = f"n_components is {n_components}, but the model has {n_kept}. For more, fit it again."
        raise InvalidOption(detail, fixes=[{"n_components": n_kept}])
    is_chosen = n_components or asked["n_components"] or asked["min_variance"]
    if not is_chosen and solution.scaling.n_samples < FEWEST_A_COMPONENT * n_kept:
        if "above the noise" not in model.memo:
            model.memo["above the noise"] = judging_axes(model, max(1, Spectrum.of(solution).n_above_noise(n_kept)))
        above: PcaSolution = model.memo["above the noise"]
        return above
    if n_components is None:
        return solution
    make_room_for(solution.vectors)
    return solution.derive(np.ones(n_components))


def _training_rows(model: Model, n_components: int) -> _Measured:
    rows, missing = model.training_rows(), model.pipeline.missing
    make_room_for(rows.scores)
    scores, q, q_shares = rows.as_judged()
    n_missing = np.zeros(len(q))
    if rows.gaps is not None:
        n_missing[rows.gaps.positions] = rows.gaps.n_missing
    elif missing.fills and missing.counts.any():  # Release 1.0.0 did not keep which rows had the gaps.
        n_missing[:] = np.nan
    kept, cut = np.hsplit(scores, [n_components])
    return _Measured(rows.labels, kept, q + squared_norms(cut), n_missing, q_shares)


def _new_rows(model: Model, solution: PcaSolution, batch: Table, options: NewRows) -> tuple[Array, _Measured]:
    """The prepared rows, with each gap at the value that the judging components expect there, and their measures."""
    pipeline = model.pipeline_for(options.missing)
    table = pipeline.matched(batch, model.ordination.unknown_columns, options)
    reserve(4 * 8 * table.values.size)
    n_missing, q_shares = np.zeros(len(table)), np.ones(len(table))
    if pipeline.missing.fills and (missing := find_missing(table)) is not None:
        pipeline, n_missing = pipeline.predicting_along(solution), missing.sum(axis=1).astype(np.float64)
        q_shares = np.where(n_missing > 0, gaps.q_shares(solution, pipeline.unknown_cells(dense(missing) > 0)), 1)
    rows = first_columns(pipeline.transform(table).values, len(solution.vectors))
    return rows, _Measured(table.index, *solution.measure(rows, new=True), n_missing, q_shares)


@dataclass(frozen=True)
class _NewLimits:
    """The limits for new rows, at one level and for one count of components."""

    t2: float
    q: float
    median_q: float
    rounding: float
    """The Q limit of a row that differs in one of the `constants`, whatever its units."""
    constants: Array

    @classmethod
    def kept_by(cls, model: Model, solution: PcaSolution, level: float) -> "_NewLimits":
        """Compute them once for a model."""
        key = "limits", len(solution.eigenvalues), level
        if key not in model.memo:
            if len(model.memo) > MOST_MEMOS:
                model.memo.clear()
            model.memo[key] = cls.of(model, solution, level)
        limits: _NewLimits = model.memo[key]
        return limits

    @classmethod
    def of(cls, model: Model, solution: PcaSolution, level: float) -> "_NewLimits":
        t2 = t2_limit(solution.scaling.n_samples, len(solution.eigenvalues), level, new=True)
        if solution.spans_features:
            return cls(t2, np.nan, np.nan, np.nan, np.empty(0))
        _require_spare_samples(solution)
        rounding = rounding_q_limit(solution)
        if not solution.residual:
            return cls(t2, rounding, np.nan, rounding, np.empty(0))
        q, median_q = model.q_distribution.limit_and_median(solution, level)
        return cls(t2, q, median_q, rounding, _constant_features(solution, level))

    def of_q(self, solution: PcaSolution, rows: Array, measured: _Measured) -> Array:
        limits = measured.narrowed(self.q, self.median_q) if solution.residual else np.full(len(measured.q), self.q)
        if len(self.constants):
            moves = dense(rows[:, self.constants]) - solution.scaling.center[self.constants]
            limits[squared_norms(moves) > self.rounding] = self.rounding
        return limits


def _constant_features(solution: PcaSolution, level: float) -> Array:
    """Give the features that never varied, so that any change in them makes an outlier.

    An ordinary row changes each with a chance of about 1/n. Where that adds up to more than the level allows, as among
    rare species, none is given.
    """
    scaling = solution.scaling
    constant = np.flatnonzero(scaling.spread == 0)
    is_telling = scaling.n_samples >= FEWEST_FOR_CONSTANT and len(constant) <= max(1, (1 - level) * scaling.n_samples)
    return constant if is_telling else constant[:0]


def _require_spare_samples(solution: PcaSolution) -> None:
    """With a component for each sample, every row has the same T², and nothing is left to measure Q by."""
    n_samples, n_components = solution.scaling.n_samples, len(solution.eigenvalues)
    if n_samples > n_components + 1:
        return
    fewer = min(n_samples - 2, max(1, n_samples // 4))
    cure = f"Judge by fewer, such as n_components={fewer}." if fewer else "Fit it on more samples."
    raise NotAvailable(
        f"{n_samples} samples are too few to set limits for {n_components} components. {cure}",
        fixes=[{"n_components": fewer}] if fewer else [],
    )
