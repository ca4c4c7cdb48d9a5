"""Fitting a PCoA to distances, or to features under a metric."""

from dataclasses import replace

import numpy as np

from lowdim.models import cautions, distances
from lowdim.models.features import Features, Origin, prepare
from lowdim.models.model import Model, Pcoa, Rows, component_names, variance_fields
from lowdim.models.options import Measuring, PcoaOptions
from lowdim.models.summary import Caution, NegativeEigenvalues, Summary, as_applied, identity
from lowdim.numerics import eigen, pca, pcoa
from lowdim.numerics.distances import Metric
from lowdim.numerics.moments import Moments, reciprocal
from lowdim.numerics.scaling import Scaling
from lowdim.table import Array, Table

SPECTRUM_UP_TO = 1000


def fit_pcoa(table: Table, options: PcoaOptions, origin: Origin) -> Model:
    """`table` holds features, or is square and gives up its memory to the solver."""
    noticed: list[Caution] = []
    if options.metric == "precomputed":
        features = Features(table.index, origin.layout, "error", np.empty(0), "none", 0, None)
        scaled = _solve(distances.squared(table), options)
        names = component_names("PCo", len(scaled.eigenvalues))
        fit, scores = Pcoa(names, table.index, features, None, scaled, _spectrum(options, table)), scaled.coordinates
    else:
        prepared = prepare(table, options, origin.layout)
        table, noticed = prepared.table, prepared.cautions
        if options.metric == "euclidean":
            fit, scores = _as_pca(table, prepared.features, options)
        else:
            fit, scores = _by_metric(table, prepared.features, options.metric, options)
        noticed += about_features(fit.scaling, table, options)
    if isinstance(fit.placer, pcoa.PcoaSolution):
        noticed += cautions.about_negatives(fit.placer)
    return Model(_summary(fit, options, origin, noticed), fit, Rows(table.index, scores, table.metadata))


def scaled_features(table: Table, *, scale: bool) -> tuple[Table, Scaling]:
    """Features as a metric sees them: divided by their standard deviations if asked, and never centred."""
    scaling = Scaling.of(Moments.of(table.values, diagonal=True), scale=scale)
    return Table(table.values / scaling.scale, table.index, table.columns, table.metadata), scaling


def _spectrum(options: PcoaOptions, samples: Table | Array) -> bool:
    if options.spectrum is None:
        return len(samples) <= SPECTRUM_UP_TO or options.wanted.count is None
    return options.spectrum


def _solve(squared: Array, options: PcoaOptions) -> pcoa.PcoaSolution:
    return pcoa.fit(squared, options.wanted, options.correction, spectrum=_spectrum(options, squared))


def _as_pca(table: Table, features: Features, options: PcoaOptions) -> tuple[Pcoa, Array]:
    spectrum = _spectrum(options, table)
    axes = pca.fit(table.values, replace(options.wanted, floor=pcoa.AXIS, whole_spectrum=spectrum), scale=options.scale)
    scores = axes.project(table.values)
    signs = eigen.signs(scores)
    axes = axes.derive(signs)
    names = component_names("PCo", len(signs))
    fit = Pcoa(names, table.index, features, "euclidean", axes, spectrum, axes.scaling, arrows=axes.correlations())
    return fit, scores * signs


def _by_metric(table: Table, features: Features, metric: Metric, options: PcoaOptions) -> tuple[Pcoa, Array]:
    seen, scaling = scaled_features(table, scale=options.scale)
    scaled = _solve(distances.square(distances.measured(seen, metric)), options)
    directions = scaled.coordinates / np.sqrt(scaled.eigenvalues * (len(table) - 1))
    arrows = (table.values - scaling.mean).T @ directions * reciprocal(scaling.std)[:, None]
    names, spectrum = component_names("PCo", len(scaled.eigenvalues)), _spectrum(options, table)
    return Pcoa(
        names, table.index, features, metric, scaled, spectrum, scaling, seen.values, arrows
    ), scaled.coordinates


def about_features(scaling: Scaling | None, table: Table, options: Measuring) -> list[Caution]:
    units_matter = options.metric in ("euclidean", "cityblock", "chebyshev")
    noticed = list(cautions.about_spread(scaling, table.columns, units_matter=units_matter)) if scaling else []
    if options.metric == "braycurtis" and options.preprocess == "none":
        noticed += cautions.about_totals(table.values)
    return noticed


def _summary(fit: Pcoa, options: PcoaOptions, origin: Origin, noticed: list[Caution]) -> Summary:
    negatives = NegativeEigenvalues(count=int((fit.spectrum < 0).sum()), smallest=min(0.0, fit.spectrum.min()))
    include = ("coordinates",) if options.include is None else options.include
    return Summary(
        **identity("pcoa", options.name, store=options.store),
        **variance_fields(fit),
        n_samples=len(fit.samples),
        n_features=len(fit.features.names) if fit.metric else None,
        correction_constant=fit.placer.constant if isinstance(fit.placer, pcoa.PcoaSolution) else 0,
        negative_eigenvalues=negatives if fit.has_spectrum else None,
        options=as_applied(options, spectrum=fit.has_spectrum, include=include),
        input=origin.input,
        warnings=noticed,
    )
