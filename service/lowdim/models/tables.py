"""The tables that describe a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lowdim.errors import NotAvailable
from lowdim.models.model import AnyModel, Fit, Pca, component_names, coordinates_of, pca_of, rows_of
from lowdim.models.queries import LoadingKind
from lowdim.numerics.moments import reciprocal
from lowdim.numerics.pca_solution import squared_norms
from lowdim.table import Array, Table, pick, split_choices


def of_components(table: Table, components: Sequence[str]) -> Table:
    return table.select(pick(components, table.columns, "component")) if components else table


def explained_variance(fit: Fit, *, whole: bool = False) -> Table:
    values = fit.spectrum if whole else fit.eigenvalues
    columns = {"eigenvalue": values, "ratio": values / fit.total, "cumulative_ratio": values.cumsum() / fit.total}
    if isinstance(fit, Pca):
        count = fit.scaling.count
        pieces = min(count - fit.scaling.centred, len(fit.features.names))
        columns["std_dev"] = np.sqrt(values)
        columns["singular_value"] = np.sqrt(values * (count - 1))
        columns["broken_stick"] = (np.cumsum(1 / np.arange(pieces, 0, -1))[::-1] / pieces)[: len(values)]
    else:
        columns["ratio_of_positive"] = values / fit.positive_total
    further = component_names("PC" if isinstance(fit, Pca) else "PCo", len(values))[len(fit.components) :]
    return Table(np.column_stack(list(columns.values())), fit.components + further, list(columns))


def coordinates(model: AnyModel, metadata_columns: Sequence[str] = ()) -> Table:
    table = coordinates_of(model)
    every = tuple(metadata_columns) == ("all",) and "all" not in table.metadata
    names = table.metadata if every else split_choices(metadata_columns, table.metadata)
    return replace(table, metadata={name + "_" * (name in table.columns): table.column(name) for name in names})


def loadings(fit: Fit, kind: LoadingKind | None = None) -> Table:
    if isinstance(fit, Pca):
        values = fit.axes.correlations() if kind in ("correlation", "cos2") else fit.axes.vectors
    elif fit.arrows is None:
        raise NotAvailable("A PCoA of distances has no features, so no loadings. Fit it from features, with a metric.")
    elif kind not in (None, "correlation", "cos2"):
        raise NotAvailable(f"A PCoA has no loadings of the kind {kind}. Ask for kind=correlation or kind=cos2.")
    else:
        values = fit.arrows
    if kind == "scaled":
        values = values * np.sqrt(fit.eigenvalues)
    return Table(np.square(values) if kind in ("cos2", "contribution") else values, fit.features.names, fit.components)


def top_rows(values: Array, count: int) -> Array:
    """The union of each column's `count` largest magnitudes, the largest first."""
    sizes = np.abs(values)
    union = np.unique(np.argsort(-sizes, axis=0, kind="stable")[:count])
    ordered: Array = union[np.argsort(-sizes[union].max(axis=1), kind="stable")]
    return ordered


def features(fit: Fit) -> Table:
    if (scaling := fit.scaling) is None:
        raise NotAvailable("A PCoA of distances has no features. Fit it from features, with a metric.")
    center = scaling.center if isinstance(fit, Pca) else np.zeros_like(scaling.mean)
    values = np.column_stack([center, scaling.scale, scaling.std, fit.features.missing_counts])
    return Table(values, fit.features.names, ["center", "scale", "std_dev", "missing"])


def quality(model: AnyModel, kind: str) -> Table:
    fit, rows = pca_of(model, "row quality"), rows_of(model)
    squares = np.square(rows.scores)
    if kind == "cos2":
        values = squares * reciprocal(squared_norms(rows.scores) + rows.q)[:, None]
    else:
        values = squares / squares.sum(axis=0)
    return Table(values, rows.labels, fit.components)
