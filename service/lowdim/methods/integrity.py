"""Whether a model from outside holds together, so that it can neither fail nor mislead once it is stored."""

from collections.abc import Iterator
from functools import singledispatch
from itertools import chain

import numpy as np

from lowdim.io.readers.newick import LONGEST
from lowdim.labels import Labels, are_names
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.methods.ordination import Ordination
from lowdim.methods.pca import Pca, PcaOptions
from lowdim.methods.pcoa import DistancePcoa, EuclideanPcoa, MetricPcoa, PcoaOptions
from lowdim.methods.rotated import Rotated, unrotated
from lowdim.methods.unifrac import Tips
from lowdim.methods.unifrac_pcoa import UnifracPcoa
from lowdim.numerics.pca_solution import PcaSolution

Checks = Iterator[tuple[str, object]]
"""What is checked, and whether it holds."""


def find_fault(model: Model) -> str | None:
    """Name the first thing in a model that disagrees with the rest, if any does."""
    checks = chain(_rotation_checks(model), _checks(unrotated(model)))
    return next((what for what, holds in checks if not holds), None)


def _rotation_checks(model: Model) -> Checks:
    if isinstance(turned := model.ordination, Rotated):
        yield "options.rotation", model.summary.options.get("rotation") == "varimax" and turned.solution.scaling.centred
        yield "rotation", _is_orthonormal(turned.rotation)
        yield from _summary_checks(model)


def _summary_checks(model: Model) -> Checks:
    summary, fields = model.summary, model.ordination.summary_fields()
    yield "components", summary.components == fields["components"] and _are_distinct(summary.components)
    for name in ("eigenvalues", "explained_variance_ratio", "total_variance"):
        yield name, _agree(getattr(summary, name), fields[name])


def _checks(model: Model) -> Checks:
    summary, ordination, pipeline = model.summary, model.ordination, model.pipeline
    options = (PcaOptions if summary.method == "pca" else PcoaOptions).model_validate(summary.options)
    yield "options", {"include", "align_to", "scale"} <= summary.options.keys()
    yield "options.missing", options.missing == pipeline.missing.policy
    yield "options.preprocess", [step.as_asked for step in options.steps] == [step.as_asked for step in pipeline.steps]
    yield "steps", all(step.suits(len(pipeline.inputs)) for step in pipeline.steps)
    yield "n_features", summary.n_features in (None, len(pipeline.features))
    yield "features", _are_distinct(pipeline.inputs) and (pipeline.missing.counts >= 0).all()
    yield "spectrum", (np.diff(ordination.spectrum) <= 1e-9 * ordination.spectrum[0]).all()
    yield from _summary_checks(model)
    if imputer := pipeline.missing.imputer:
        yield (
            "imputer",
            (imputer.scale > 0).all() and (imputer.shrinkage < 1).all() and _is_orthonormal(imputer.vectors),
        )
    if rows := model.rows:
        yield "rows.labels", _are_distinct(rows.labels)
        yield "rows.q", rows.q is None or (rows.q >= 0).all()
    yield from _ordination_checks(ordination, model)


@singledispatch
def _ordination_checks(ordination: Ordination, model: Model) -> Checks:
    raise TypeError(f"there are no checks for a {type(ordination).__name__}")


@_ordination_checks.register
def _pca_checks(pca: Pca, model: Model) -> Checks:
    options, scaling = model.summary.options, pca.solution.scaling
    yield (
        "options",
        (options["center"], options["scale"], options["whiten"]) == (scaling.centred, scaling.scaled, pca.whiten),
    )
    yield "rows", options["keep_rows"] == (model.rows is not None)
    yield "growth", options["updatable"] == (model.update_state is not None)
    yield from _solution_checks(pca.solution)
    if state := model.update_state:
        squares = state.scatter.moments(diagonal=True).squares / (scaling.n_samples - 1)
        yield "growth", _agree(squares[scaling.std > 0], np.square(scaling.std[scaling.std > 0]))
    if limits := pca.q_distribution:
        yield "limits", len(limits.ranks) and limits.ranks[0] == 1 and (np.diff(limits.ranks) > 0).all()


@_ordination_checks.register
def _euclidean_checks(pcoa: EuclideanPcoa, model: Model) -> Checks:
    yield "options.metric", model.summary.options["metric"] == "euclidean"
    yield "rows", model.rows is not None
    yield from _solution_checks(pcoa.solution)


@_ordination_checks.register
def _distance_checks(pcoa: DistancePcoa, model: Model) -> Checks:
    yield (
        "options.metric",
        model.summary.options["metric"] == (pcoa.metric if isinstance(pcoa, MetricPcoa) else "precomputed"),
    )
    yield "rows", model.rows is not None and np.array_equal(model.rows.scores, pcoa.solution.coordinates)
    yield "coordinates", _is_orthonormal(pcoa.solution.coordinates / np.sqrt(pcoa.eigenvalues))


@_ordination_checks.register
def _unifrac_checks(pcoa: UnifracPcoa, model: Model) -> Checks:
    yield from _distance_checks(pcoa, model)
    yield "tree", ((pcoa.tree.lengths >= 0) & (pcoa.tree.lengths <= LONGEST)).all()
    yield "tips", np.array_equal(pcoa.tips, Tips(pcoa.tree).find(model.pipeline.features))
    yield "training", (pcoa.training.data > 0).all() and (pcoa.tips[pcoa.training.indices] >= 0).all()


def _solution_checks(solution: PcaSolution) -> Checks:
    scaling = solution.scaling
    yield "scaling", (scaling.std >= 0).all() and len(solution.spectrum) <= scaling.max_rank
    yield "vectors", _is_orthonormal(solution.vectors)
    yield "residual", np.isclose(solution.eigenvalues.sum() + solution.residual, scaling.total_variance, 1e-2, 0)


def _are_distinct(labels: Labels) -> bool:
    return not are_names(labels) or len(set(labels)) == len(labels)


def _agree(ours: Array, theirs: Array) -> bool:
    return np.shape(ours) == np.shape(theirs) and bool(np.allclose(ours, theirs, rtol=1e-5, atol=0))


def _is_orthonormal(vectors: Array) -> bool:
    return bool(np.allclose(vectors.T @ vectors, np.eye(vectors.shape[1]), rtol=0, atol=1e-4))
