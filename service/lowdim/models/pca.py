"""Fitting a PCA to a table in memory."""

from dataclasses import replace

import numpy as np

from lowdim.models import cautions
from lowdim.models.features import Features, Origin, Prepared, prepare
from lowdim.models.model import Model, Pca, Rows, UpdateState, component_names, variance_fields
from lowdim.models.options import PcaOptions
from lowdim.models.summary import Caution, Input, Summary, as_applied, identity
from lowdim.numerics import gaps, pca
from lowdim.numerics.held_out import rescaling_factors
from lowdim.numerics.limits import SAMPLE_SIZE, QDistribution, QSpread
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.table import Table, sample_rows


def fit_pca(table: Table, options: PcaOptions, origin: Origin) -> Model:
    prepared = prepare(table, options, origin.layout, center=options.center)
    table = prepared.table
    axes = pca.fit(table.values, options.wanted, center=options.center, scale=options.scale)
    model = assemble(axes, prepared.features, options, origin.input, prepared.cautions)
    if options.store:
        model = replace(model, limits=_q_distribution(axes, prepared))
    if not options.keeps_rows:
        return model
    scores, q = axes.measure(table.values)
    model = replace(model, rows=Rows(table.index, scores, table.metadata, q))
    if (missing := prepared.missing) is None:
        return model
    return replace(model, gaps=gaps.Gaps.of(axes, table.values, missing, prepared.features.unknown_cells(missing)))


def _q_distribution(axes: PcaSolution, prepared: Prepared) -> QDistribution:
    """Estimate it from a sample of the rows. One with gaps counts for the whole row that it stands for."""
    at = sample_rows(len(prepared.table), SAMPLE_SIZE)
    rows = prepared.table.values[at] if len(at) < len(prepared.table) else prepared.table.values
    if prepared.missing is None:
        return QDistribution.of_rows(axes, rows)
    unknown = prepared.features.unknown_cells(prepared.missing[at])
    q_shares = gaps.q_shares(axes, unknown)
    if np.count_nonzero(judged := ~np.isnan(q_shares)) < 3:
        return QDistribution.of_rows(axes, rows)
    rows = gaps.completed(axes, rows[judged], unknown[judged])
    return QDistribution.of_scores(axes, *axes.measure(rows), rescaling_factors(axes, rows) / q_shares[judged])


def assemble(
    axes: PcaSolution,
    features: Features,
    options: PcaOptions,
    described: Input,
    noticed: list[Caution],
    *,
    growth: UpdateState | None = None,
) -> Model:
    fit = Pca(
        component_names("PC", len(axes.eigenvalues)), features, axes, options.whiten, QSpread.of_eigenvalues(axes)
    )
    by_default = ("coordinates",) if options.keeps_rows and not options.store else ()
    include = by_default if options.include is None else options.include
    summary = Summary(
        **identity("pca", options.name, store=options.store),
        **variance_fields(fit),
        n_samples=axes.scaling.count,
        n_features=len(features.names),
        options=as_applied(options, keep_rows=options.keeps_rows, include=include, **_unnamed_rows(options)),
        input=described,
        warnings=[*noticed, *cautions.about_spread(axes.scaling, features.names)],
    )
    return Model(summary, fit, growth=growth)


def _unnamed_rows(options: PcaOptions) -> dict[str, list[str]]:
    """The samples left out are rows too, so a model that keeps nothing about rows does not name them."""
    return {} if options.keeps_rows else {"exclude": []}
