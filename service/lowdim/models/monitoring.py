"""Outliers by Hotelling's T² (far along the axes) and Q (far from them)."""

from dataclasses import replace

import numpy as np

from lowdim.errors import InvalidOption, NotAvailable
from lowdim.models import projection
from lowdim.models.model import AnyModel, Fit, Pca, Rows, pca_of, rows_of
from lowdim.models.queries import Monitoring, NewOutliersOptions
from lowdim.numerics import gaps
from lowdim.numerics.limits import SAMPLE_SIZE, QDistribution, rounding_q_limit, t2_limit, training_q_limit
from lowdim.numerics.pca_solution import PcaSolution, squared_norms
from lowdim.resources import claim
from lowdim.table import Array, Labels, Selection, Table, sample_rows, take


def training_outliers(model: AnyModel, options: Monitoring, at: Selection = slice(None)) -> Table:
    """Judge the training rows at these positions."""
    fit, rows = pca_of(model, "outliers"), rows_of(model)
    axes, labels = _leading(fit.axes, options.n_components), take(rows.labels, at)
    scores, q, n_missing, q_shares = _as_judged(model, len(axes.eigenvalues))
    if options.explain == "q" and axes.residual:
        raise NotAvailable("A model does not keep its rows' residuals. POST the rows to this path with explain=q.")
    if options.explain:
        shares = _t2_shares(axes, scores[at]) * (options.explain == "t2")
        return Table(np.where(np.isnan(q_shares[at, None]), np.nan, shares), labels, fit.features.names)
    _require_spare_samples(axes)
    q_limits = np.full(len(q), np.nan)
    if axes.residual and np.count_nonzero(judged := ~np.isnan(q_shares)) > 2:
        whole_q = q[judged] / q_shares[judged]
        q_limits = _narrowed(training_q_limit(whole_q, options.level), float(np.median(whole_q)), q_shares)
    t2_limits = t2_limit(axes.scaling.count, len(axes.eigenvalues), options.level, new=False)
    return _verdicts(axes, labels, scores[at], q[at], (t2_limits, q_limits[at]), n_missing[at], q_shares[at])


def new_outliers(model: AnyModel, table: Table, options: NewOutliersOptions) -> Table:
    """Judge rows as a caller sent them."""
    fit = pca_of(model, "outliers")
    axes = _leading(fit.axes, options.n_components)
    table, missing = projection.ready(fit, table, options, fill="mean")
    claim(memory=4 * 8 * table.values.size, seconds=table.values.size * len(axes.eigenvalues) * 2e-10)
    rows, n_missing, q_shares = table.values, np.zeros(len(table)), np.ones(len(table))
    if missing is not None:
        unknown = fit.features.unknown_cells(missing)
        rows, n_missing = gaps.completed(axes, rows, unknown), missing.sum(axis=1).astype(np.float64)
        q_shares = np.where(n_missing > 0, gaps.q_shares(axes, unknown), 1)
    scores, q = axes.measure(rows, new=True)
    if options.explain:
        shares = _t2_shares(axes, scores) if options.explain == "t2" else np.square(axes.residuals(rows))
        return Table(np.where(np.isnan(q_shares[:, None]), np.nan, shares), table.index, fit.features.names)
    t2_limits = t2_limit(axes.scaling.count, len(axes.eigenvalues), options.level, new=True)
    limits = t2_limits, _new_q_limits(model, axes, options.level, q_shares)
    return _verdicts(axes, table.index, scores, q, limits, n_missing, q_shares)


def estimated_limits(fit: Fit, rows: Rows | None) -> QDistribution | None:
    """Give the best distribution of Q for a model that was stored without one."""
    if not isinstance(fit, Pca):
        return None
    axes = fit.axes
    claim(seconds=SAMPLE_SIZE * (len(axes.spectrum) + 100) * 2e-8)
    if rows is not None and rows.q is not None:
        at = sample_rows(len(rows.q), SAMPLE_SIZE)
        # The rows' cells are gone, so the scales' error is taken to be what it is for normal rows.
        rescaling = 1 + 2 / max(1, axes.scaling.count - 3) if axes.scaling.scaled else 1
        return QDistribution.of_scores(axes, rows.scores[at], rows.q[at], np.full(len(at), rescaling))
    if axes.residual_width is None:
        axes = replace(axes, residual_width=max(fit.q_spread.degrees, axes.residual / axes.eigenvalues[-1]))
    return QDistribution.of_spectrum(axes)


def _leading(axes: PcaSolution, n_components: int | None) -> PcaSolution:
    if n_components is None:
        return axes
    if n_components > (n_kept := len(axes.eigenvalues)):
        detail = f"n_components is {n_components}, but the model has {n_kept}. For more, fit it again."
        raise InvalidOption(detail, fixes=[{"n_components": n_kept}])
    return axes.derive(np.ones(n_components))


def _as_judged(model: AnyModel, n_components: int) -> tuple[Array, Array, Array, Array]:
    """Give the training rows' scores, Q, counts of missing cells and expected shares of Q."""
    rows, features = rows_of(model), model.fit.features
    scores, q = rows.scores, np.array(rows.q)
    n_missing, q_shares = np.zeros(len(q)), np.ones(len(q))
    if (holed := model.gaps) is not None:
        scores, at = scores.copy(), holed.positions
        scores[at], q[at], n_missing[at], q_shares[at] = holed.scores, holed.q, holed.counts, holed.q_shares
    elif features.missing != "drop" and features.missing_counts.any():  # Release 1.0.0 did not keep which rows.
        n_missing[:] = np.nan
    return scores[:, :n_components], q + squared_norms(scores[:, n_components:]), n_missing, q_shares


def _require_spare_samples(axes: PcaSolution) -> None:
    """With a component for each sample, every row has the same T², and nothing is left to measure Q by."""
    n_samples, n_components = axes.scaling.count, len(axes.eigenvalues)
    if n_samples > n_components + 1:
        return
    fewer = min(n_samples - 2, max(1, n_samples // 4))
    cure = f"Judge by fewer, such as n_components={fewer}." if fewer else "Fit it on more samples."
    raise NotAvailable(
        f"{n_samples} samples are too few to set limits for {n_components} components. {cure}",
        fixes=[{"n_components": fewer}] if fewer else [],
    )


def _new_q_limits(model: AnyModel, axes: PcaSolution, level: float, q_shares: Array) -> Array:
    if axes.spans_features:
        return np.full(len(q_shares), np.nan)
    _require_spare_samples(axes)
    if not axes.residual or model.limits is None:
        return np.full(len(q_shares), rounding_q_limit(axes))
    limit = model.limits.limit(axes, level)
    return _narrowed(limit, limit if (q_shares == 1).all() else model.limits.limit(axes, 0.5), q_shares)


def _narrowed(limit: float, median: float, q_shares: Array) -> Array:
    """Give the Q limit of rows with gaps. The middle of Q shrinks by the share, and its spread by the root of it."""
    limits: Array = np.where(q_shares < 1, q_shares * median + np.sqrt(q_shares) * (limit - median), limit)
    return limits.clip(0)


def _verdicts(
    axes: PcaSolution,
    labels: Labels,
    scores: Array,
    q: Array,
    limits: tuple[float, Array],
    n_missing: Array,
    q_shares: Array,
) -> Table:
    t2 = squared_norms(scores / np.sqrt(axes.eigenvalues))
    values = np.column_stack([t2, q, np.full(len(q), limits[0]), limits[1]])
    too_few = np.isnan(q_shares)
    values[too_few, :2] = np.nan
    outlier = np.ma.MaskedArray((t2 > limits[0]) | (q > limits[1]), too_few)
    return Table(values, labels, ["t2", "q", "t2_limit", "q_limit"], {"outlier": outlier, "n_missing": n_missing})


def _t2_shares(axes: PcaSolution, scores: Array) -> Array:
    """Give the squares of V·Λ^(−½)·t, which are never negative, and sum to T²."""
    cells = len(scores) * len(axes.vectors)
    claim(memory=16 * cells, seconds=cells * 5e-9, cure="Page the table with limit")
    shares: Array = np.square(scores / np.sqrt(axes.eigenvalues) @ axes.vectors.T)
    return shares
