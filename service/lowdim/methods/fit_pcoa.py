"""From a dataset and options to a PCoA, of whichever kind they call for."""

from dataclasses import replace

import numpy as np

from lowdim.errors import Caution
from lowdim.io.dataset import Dataset
from lowdim.io.plan import ReadPlan
from lowdim.labels import Labels
from lowdim.matrix import Array, Matrix, is_sparse
from lowdim.methods import distances, unifrac
from lowdim.methods.deriving import aligned
from lowdim.methods.model import Model
from lowdim.methods.pcoa import DistancePcoa, EuclideanPcoa, MetricPcoa, Pcoa, PcoaOptions
from lowdim.methods.summary import Input, Summary, as_applied, identity
from lowdim.methods.training_rows import TrainingRows
from lowdim.methods.unifrac_pcoa import UnifracPcoa
from lowdim.numerics import eigen, pca, pcoa
from lowdim.numerics.distances import is_better_sparse
from lowdim.numerics.moments import reciprocal
from lowdim.numerics.pcoa import PcoaSolution
from lowdim.numerics.phylogeny import Phylogeny
from lowdim.numerics.rows import canonical
from lowdim.numerics.scaling import Scaling
from lowdim.preprocessing import diagnostics
from lowdim.preprocessing.missing import MissingCells
from lowdim.preprocessing.pipeline import DistancePipeline, Pipeline, prepare
from lowdim.resources import reserve
from lowdim.table import Table


def fit_pcoa(dataset: Dataset, options: PcoaOptions, reference: Model | None = None) -> Model:
    """Fit a PCoA, whose signs follow those of `reference` if there is one."""
    if options.metric == "precomputed":
        model = _pcoa_of_distances(distances.sent_distances(dataset, options), options)
    else:
        model = _pcoa_of_features(*distances.sent_features(dataset, options, options.metric), options)
    return aligned(model, reference) if reference else model


def _pcoa_of_distances(table: Table, options: PcoaOptions) -> Model:
    """The table gives up its memory to the solver."""
    solution = _solve(distances.checked_squares(table), options)
    ordination = DistancePcoa(*_pcoa_head(table, solution.coordinates, options), solution)
    pipeline = DistancePipeline(ReadPlan.of(table, options), MissingCells("error"))
    rows = TrainingRows(table.index, solution.coordinates, table.metadata)
    warnings = [*table.read_as.warnings, *diagnostics.about_negatives(solution)]
    return _pcoa_model(ordination, pipeline, rows, options, Input.of(table, has_features=False), warnings)


def _pcoa_of_features(table: Table, tree: Phylogeny | None, options: PcoaOptions) -> Model:
    prepared = prepare(table, options)
    if options.metric == "euclidean":
        ordination, scores, scaling, of_solution = _euclidean_pcoa(prepared.table, options)
    else:
        ordination, scores, scaling, of_solution = _metric_pcoa(prepared.table, tree, options)
    rows = TrainingRows(prepared.table.index, scores, prepared.table.metadata)
    warnings = prepared.warnings + distances.about_features(table, prepared.table, scaling, options) + of_solution
    pipeline = prepared.pipeline.with_means(scaling.mean)
    return _pcoa_model(ordination, pipeline, rows, options, Input.of(table), warnings).fitted_on(table)


def _euclidean_pcoa(table: Table, options: PcoaOptions) -> tuple[Pcoa, Array, Scaling, list[Caution]]:
    selection = replace(options.selection, floor=pcoa.AXIS, whole_spectrum=options.wants_spectrum(len(table)))
    solution = pca.fit(table.values, selection, scale=options.scale)
    scores = solution.project(table.values)
    signs = eigen.signs(scores)
    ordination = EuclideanPcoa(*_pcoa_head(table, scores, options), solution.derive(signs))
    return ordination, scores * signs, solution.scaling, []


def _metric_pcoa(
    table: Table, tree: Phylogeny | None, options: PcoaOptions
) -> tuple[Pcoa, Array, Scaling, list[Caution]]:
    seen, scaling = distances.scaled_features(table, scale=options.scale)
    if tree or is_better_sparse(seen.values, options.metric):  # The copy shares no indices with the caller's matrix.
        seen = replace(seen, values=canonical(seen.values).copy())
    solution = _solve(distances.square(distances.measured(seen, options.metric, unifrac.branches(tree, seen))), options)
    scores, correlations = solution.coordinates, _correlations(table.values, scaling, solution)
    fields = *_pcoa_head(table, scores, options), solution, options.metric, scaling, seen.values, correlations
    ordination = UnifracPcoa(*fields, tree, unifrac.Tips(tree).find(table.columns)) if tree else MetricPcoa(*fields)
    return ordination, scores, scaling, list(diagnostics.about_negatives(solution))


def _correlations(values: Matrix, scaling: Scaling, solution: PcoaSolution) -> Array:
    """Give the correlations of the features with the axes, as features × components."""
    standardised = solution.coordinates / np.sqrt(solution.eigenvalues * (scaling.n_samples - 1))
    reserve(3 * 8 * len(scaling.mean) * standardised.shape[1], "Ask for fewer components")
    if is_sparse(values):
        covariances = values.T @ standardised - np.outer(scaling.mean, standardised.sum(axis=0))
    else:
        covariances = (values - scaling.mean).T @ standardised
    correlations: Array = covariances * reciprocal(scaling.std)[:, None]
    return correlations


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
