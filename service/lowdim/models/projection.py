"""New rows through a model, and back."""

from dataclasses import replace

import numpy as np

from lowdim.errors import FeatureMismatch, InvalidTable, NotAvailable, listed, quoted
from lowdim.models import distances
from lowdim.models.features import find_missing, screen
from lowdim.models.matching import match
from lowdim.models.model import Fit, Pca, Pcoa
from lowdim.models.queries import NewRows
from lowdim.numerics.impute import Imputer
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.preprocess import ACROSS_THE_ROW
from lowdim.options import Missing
from lowdim.resources import claim
from lowdim.table import Array, Table, are_names, lookup, pick

CURE = "Fill them, or set missing=mean or missing=iterative."


def transform(fit: Fit, table: Table, options: NewRows) -> Table:
    if isinstance(fit, Pcoa) and fit.metric is None:
        table, _ = match(table, fit.samples, "samples")
        distances.require_distances(table)
    else:
        table, _ = ready(fit, table, options)
    claim(memory=16 * len(table) * len(fit.components), seconds=table.values.size * len(fit.components) * 1e-10)
    values = fit.coordinates(fit.axes.project(table.values)) if isinstance(fit, Pca) else _placed(fit, table)
    return Table(_finite(values, table), table.index, fit.components)


def ready(fit: Fit, table: Table, options: NewRows, fill: Missing | None = None) -> tuple[Table, Array | None]:
    """Give the model's features, filled and preprocessed as at the fit, then any others that a metric must see.

    The second result marks the cells that were missing. `fill` overrides the way to fill them, where that is allowed.
    """
    features, width = fit.features, len(fit.features.names)
    table, others = match(
        table, features.names, aside=features.layout.other_columns, zero_absent=options.absent_features == "zero"
    )
    policy = options.missing or features.missing
    if (missing := find_missing(table)) is not None:
        screen(table, "error" if policy == "drop" else policy, CURE, [{"missing": "mean"}])
        table = features.filled(table, missing, _imputer(fit, iterative=(fill or policy) == "iterative"))
    if others is not None and (isinstance(fit, Pcoa) or features.preprocess in ACROSS_THE_ROW):
        table = _with_others(fit, table, others, options)
    table = features.preprocessed(table)
    measured = isinstance(fit, Pcoa) and fit.training is not None
    return table if measured or len(table.columns) == width else table.select(range(width)), missing


def inverse_transform(fit: Pca, table: Table) -> Table:
    """Components that the table does not name count as zero."""
    if fit.features.preprocess in ACROSS_THE_ROW:
        raise NotAvailable(
            f"preprocess={fit.features.preprocess} discards each row's total, so rows cannot be restored in their own "
            "units. To get them as they were analysed, preprocess them yourself and fit on that."
        )
    at = lookup(table.columns, fit.components) if are_names(table.columns) else [-1]
    table, _ = match(table, fit.components if -1 in at else [fit.components[place] for place in at], "components")
    screen(table, "error", "Send a number for each component.")
    coordinates = np.zeros((len(table), len(fit.components)))
    coordinates[:, pick(table.columns, fit.components, "component")] = table.values
    cells = len(table) * len(fit.features.names)
    claim(memory=24 * cells, seconds=cells * (5e-9 + len(fit.components) * 1e-10), cure="Send fewer rows")
    with np.errstate(over="ignore"):
        rows = fit.axes.restore(fit.scores(coordinates))
        rows = np.expm1(rows) if fit.features.preprocess == "log1p" else rows
    return Table(_finite(rows, table), table.index, fit.features.names)


def _finite(values: Array, table: Table) -> Array:
    if np.count_nonzero(finite := np.isfinite(values)) < values.size:
        row = table.index[int(np.all(finite, axis=1).argmin())]
        raise InvalidTable(f"Row {quoted(row)} lies so far out that its result overflows. Check its units.", row)
    return values


def _placed(fit: Pcoa, table: Table) -> Array:
    if isinstance(fit.placer, PcaSolution) or fit.metric is None or fit.training is None or fit.scaling is None:
        return fit.placer.project(table.values)
    width, wider = fit.training.shape[1], (0, len(table.columns) - fit.training.shape[1])
    seen = replace(table, values=table.values / np.pad(fit.scaling.scale, wider, constant_values=1))
    training = np.pad(fit.training, ((0, 0), wider)) if wider[1] else fit.training
    claim(memory=3 * 8 * len(table) * len(training), cure="Send fewer rows")
    between = distances.measured(seen, fit.metric, training, fit.samples)
    if fit.metric == "hamming":  # A share of the features: keep the training distances' unit.
        between *= len(table.columns) / width
    return fit.placer.project(between)


def _with_others(fit: Fit, table: Table, others: Table, options: NewRows) -> Table:
    known = {*fit.features.layout.other_columns, fit.features.layout.id_column}
    others = others.select([at for at, name in enumerate(others.columns) if name not in known])
    if len(others.columns) and options.absent_features != "zero":
        raise FeatureMismatch(
            f"The model does not know the columns {listed(others.columns)}, and ignoring them would change the answer. "
            "Set absent_features=zero if the training samples had none of them, or list them in metadata_columns.",
            column=others.columns[0],
        )
    if fit.features.preprocess == "clr":  # Log-ratios among the model's features do not depend on any others.
        return table
    if len(others.columns) and isinstance(fit, Pcoa) and fit.metric == "correlation":
        raise FeatureMismatch(
            f"Under metric=correlation even zeros in {listed(others.columns)} would move the training samples. "
            "List those columns in metadata_columns, or fit again with them.",
            column=others.columns[0],
        )
    screen(others, "error", "Send a count for each new feature.")
    return replace(table, values=np.hstack([table.values, others.values]), columns=[*table.columns, *others.columns])


def _imputer(fit: Fit, *, iterative: bool) -> Imputer:
    features = fit.features
    if not iterative and fit.scaling is not None:
        return Imputer.by_mean(fit.scaling.mean if features.raw_means is None else features.raw_means)
    axes = fit.axes if isinstance(fit, Pca) else fit.placer
    if features.imputer is None and isinstance(axes, PcaSolution) and axes.residual and features.preprocess == "none":
        return Imputer.along(axes)
    if features.imputer is None:
        raise NotAvailable(
            "This model cannot fill cells iteratively. Use missing=mean, or fit it again with missing=iterative and "
            "an n_components below the rank."
        )
    return features.imputer
