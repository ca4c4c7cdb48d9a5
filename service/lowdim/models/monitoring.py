"""Outliers by Hotelling's T² (far along the axes) and Q (far from them)."""

import numpy as np

from lowdim.budget import claim
from lowdim.errors import NotAvailable
from lowdim.models.model import AnyModel, Pca, pca_of, rows_of
from lowdim.models.queries import Monitoring
from lowdim.numerics.axes import squared_norms
from lowdim.numerics.limits import t2_limit
from lowdim.table import Array, Labels, Selection, Table, take


def training_outliers(model: AnyModel, options: Monitoring, at: Selection = slice(None)) -> Table:
    fit, rows = pca_of(model, "outliers"), rows_of(model)
    labels, scores = take(rows.labels, at), rows.scores[at]
    if options.explain is None:
        return _statistics(fit, labels, scores, take(rows.q, at), options.level, new=False)
    if options.explain == "q" and fit.axes.residual:
        raise NotAvailable("A model does not keep its rows' residuals. POST the rows to this path with explain=q.")
    shares = _t2_shares(fit, scores)
    return Table(shares if options.explain == "t2" else np.zeros_like(shares), labels, fit.features.names)


def new_outliers(fit: Pca, table: Table, options: Monitoring) -> Table:
    """For rows that are ready for the model."""
    claim(memory=4 * 8 * table.values.size, seconds=table.values.size * len(fit.components) * 2e-10)
    if options.explain == "q":
        return Table(np.square(fit.axes.residuals(table.values)), table.index, fit.features.names)
    scores, q = fit.axes.measure(table.values)
    if options.explain == "t2":
        return Table(_t2_shares(fit, scores), table.index, fit.features.names)
    return _statistics(fit, table.index, scores, q, options.level, new=True)


def _statistics(fit: Pca, labels: Labels, scores: Array, q: Array, level: float, *, new: bool) -> Table:
    sizes = fit.scaling.count, len(fit.components), level
    t2 = squared_norms(scores / np.sqrt(fit.eigenvalues))
    limits = t2_limit(*sizes, new=new), fit.q_spread.limit(*sizes, new=new)
    values = np.column_stack([t2, q, np.tile(limits, (len(q), 1))])
    return Table(values, labels, ["t2", "q", "t2_limit", "q_limit"], {"outlier": (t2 > limits[0]) | (q > limits[1])})


def _t2_shares(fit: Pca, scores: Array) -> Array:
    """The squares of V·Λ^(−½)·t: never negative, and they sum to T²."""
    cells = len(scores) * len(fit.features.names)
    claim(memory=16 * cells, seconds=cells * 5e-9, cure="Page the table with limit")
    shares: Array = np.square(scores / np.sqrt(fit.eigenvalues) @ fit.axes.vectors.T)
    return shares
