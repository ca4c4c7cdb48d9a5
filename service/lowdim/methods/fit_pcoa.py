"""From a dataset and options to a PCoA, of whichever kind they call for."""

from dataclasses import replace

import numpy as np

from lowdim.io.dataset import Dataset
from lowdim.io.distances import read_distances
from lowdim.io.options import Layout
from lowdim.labels import Labels
from lowdim.matrix import Array
from lowdim.methods import distances
from lowdim.methods.deriving import aligned
from lowdim.methods.model import Model, TrainingRows
from lowdim.methods.pcoa import DistancePcoa, EuclideanPcoa, MetricPcoa, Pcoa, PcoaOptions
from lowdim.methods.summary import Input, Summary, as_applied, identity
from lowdim.numerics import eigen, pca, pcoa
from lowdim.numerics.moments import reciprocal
from lowdim.numerics.pcoa import PcoaSolution
from lowdim.numerics.scaling import Scaling
from lowdim.preprocessing import diagnostics
from lowdim.preprocessing.diagnostics import Caution
from lowdim.preprocessing.missing import MissingCells
from lowdim.preprocessing.pipeline import DistancePipeline, Pipeline, prepare
from lowdim.table import Table


def fit_pcoa(dataset: Dataset, options: PcoaOptions, reference: Model | None = None) -> Model:
    """Fit a PCoA, whose signs follow those of `reference` if there is one."""
    if options.metric == "precomputed":
        model = _pcoa_of_distances(read_distances(dataset, options), options)
    else:
        model = _pcoa_of_features(dataset.samples(options), options)
    return aligned(model, reference) if reference else model


def _pcoa_of_distances(table: Table, options: PcoaOptions) -> Model:
    """The table gives up its memory to the solver."""
    solution = _solve(distances.checked_squares(table), options)
    ordination = DistancePcoa(*_pcoa_head(table, solution.coordinates, options), solution)
    pipeline = DistancePipeline(table.index, Layout.of(table, options), MissingCells("error"))
    rows = TrainingRows(table.index, solution.coordinates, table.metadata)
    warnings = list(diagnostics.about_negatives(solution))
    return _pcoa_model(ordination, pipeline, rows, options, Input.of(table, has_features=False), warnings)


def _pcoa_of_features(table: Table, options: PcoaOptions) -> Model:
    prepared = prepare(table, options)
    fit = _euclidean_pcoa if options.metric == "euclidean" else _metric_pcoa
    ordination, scores, scaling, of_solution = fit(prepared.table, options)
    rows = TrainingRows(prepared.table.index, scores, prepared.table.metadata)
    warnings = prepared.warnings + distances.about_features(prepared.table, scaling, options) + of_solution
    return _pcoa_model(ordination, prepared.pipeline.with_means(scaling.mean), rows, options, Input.of(table), warnings)


def _euclidean_pcoa(table: Table, options: PcoaOptions) -> tuple[Pcoa, Array, Scaling, list[Caution]]:
    selection = replace(options.selection, floor=pcoa.AXIS, whole_spectrum=options.wants_spectrum(len(table)))
    solution = pca.fit(table.values, selection, scale=options.scale)
    scores = solution.project(table.values)
    signs = eigen.signs(scores)
    return (
        EuclideanPcoa(*_pcoa_head(table, scores, options), solution.derive(signs)),
        scores * signs,
        solution.scaling,
        [],
    )


def _metric_pcoa(table: Table, options: PcoaOptions) -> tuple[Pcoa, Array, Scaling, list[Caution]]:
    seen, scaling = distances.scaled_features(table, scale=options.scale)
    solution = _solve(distances.square(distances.measured(seen, options.metric)), options)
    scores = solution.coordinates
    standardised_scores = scores / np.sqrt(solution.eigenvalues * (len(table) - 1))
    correlations = (table.values - scaling.mean).T @ standardised_scores * reciprocal(scaling.std)[:, None]
    head = _pcoa_head(table, scores, options)
    ordination = MetricPcoa(*head, solution, options.metric, scaling, seen.values, correlations)
    return ordination, scores, scaling, list(diagnostics.about_negatives(solution))


def _solve(squared: Array, options: PcoaOptions) -> PcoaSolution:
    return pcoa.fit(squared, options.selection, options.correction, spectrum=options.wants_spectrum(len(squared)))


def _pcoa_head(table: Table, scores: Array, options: PcoaOptions) -> tuple[list[str], Labels, bool]:
    """Give the fields that every PCoA has: its components, its samples, and whether it has the spectrum."""
    return Pcoa.usual_names(scores.shape[1]), table.index, options.wants_spectrum(len(table))


def _pcoa_model(
    ordination: Pcoa,
    pipeline: Pipeline,
    rows: TrainingRows,
    options: PcoaOptions,
    described: Input,
    warnings: list[Caution],
) -> Model:
    include = ("coordinates",) if options.include is None else options.include
    summary = Summary(
        **identity("pcoa", options.name, store=options.store),
        **ordination.summary_fields(),
        n_samples=len(rows.labels),
        n_features=None if options.metric == "precomputed" else len(pipeline.features),
        options=as_applied(options, spectrum=ordination.has_spectrum, include=include),
        input=described,
        warnings=warnings,
    )
    return Model(summary, pipeline, ordination, rows)
