"""Fitting a PCA to a table in memory."""

from lowdim.models import cautions
from lowdim.models.features import Features, Origin, prepare
from lowdim.models.model import Growth, Model, Pca, Rows, component_names, variance_fields
from lowdim.models.options import PcaOptions
from lowdim.models.summary import Caution, Input, Summary, as_applied, identity
from lowdim.numerics import pca
from lowdim.numerics.axes import Axes
from lowdim.numerics.limits import QSpread
from lowdim.table import Table


def fit_pca(table: Table, options: PcaOptions, origin: Origin) -> Model:
    prepared = prepare(table, options, origin.layout, center=options.center)
    table = prepared.table
    axes = pca.fit(table.values, options.wanted, center=options.center, scale=options.scale)
    rows, q_spread = None, QSpread.of_eigenvalues(axes)
    if options.keeps_rows or axes.residual_width is None:
        scores, q = axes.measure(table.values)
        q_spread = QSpread.of_rows(q)
        rows = Rows(table.index, scores, table.metadata, q) if options.keeps_rows else None
    return assemble(axes, prepared.features, q_spread, options, origin.input, prepared.cautions, rows=rows)


def assemble(
    axes: Axes,
    features: Features,
    q_spread: QSpread,
    options: PcaOptions,
    described: Input,
    noticed: list[Caution],
    *,
    rows: Rows | None = None,
    growth: Growth | None = None,
) -> Model:
    fit = Pca(component_names("PC", len(axes.eigenvalues)), features, axes, options.whiten, q_spread)
    by_default = ("coordinates",) if options.keeps_rows and not options.store else ()
    include = by_default if options.include is None else options.include
    summary = Summary(
        **identity("pca", options.name, store=options.store),
        **variance_fields(fit),
        n_samples=axes.scaling.count,
        n_features=len(features.names),
        options=as_applied(options, keep_rows=options.keeps_rows, include=include),
        input=described,
        warnings=[*noticed, *cautions.about_spread(axes.scaling, features.names)],
    )
    return Model(summary, fit, rows, growth)
