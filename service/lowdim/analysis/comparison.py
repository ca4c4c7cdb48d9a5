"""How far one model has drifted from another."""

import math

import numpy as np
from pydantic import BaseModel, Field

from lowdim.labels import are_names, lookup, positions
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics import congruence
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.options import Name, Options, option
from lowdim.preprocessing.pipeline import Pipeline
from lowdim.preprocessing.step import UnknownColumns
from lowdim.preprocessing.steps import TopFeatures
from lowdim.resources import expect, reserve

FEWEST_SAMPLES = 3  # Any two points fit any other two.


class CompareQuery(Options):
    """The options of `compare`."""

    to: Name = option(..., "The other model: an ID, or an alias.")


class Procrustes(BaseModel):
    """How well the coordinates of shared samples can be laid over each other, as in vegan's `protest`."""

    n_samples: int
    m_squared: float = Field(description="0 for the same shape, and at most 1.")


class Comparison(BaseModel):
    """How two models differ. What does not apply is null."""

    principal_angles: list[float] | None = Field(description="Over shared features, in radians, rising.")
    mean_shift: float | None = Field(description="Between the means, over the root of this model's total variance.")
    procrustes: Procrustes | None


def compare(model: Model, other: Model) -> Comparison:
    """Compare two models over the features that they share, and over the samples."""
    angles, shift, ours, theirs = None, None, model.ordination.axes, other.ordination.axes
    if ours and theirs and _prepare_alike(model.pipeline, other.pipeline):
        here, there = _shared_features(model.pipeline, other.pipeline)
        if len(here):
            angles, shift = _angles(ours, here, theirs, there), _mean_shift(ours, here, theirs, there)
    return Comparison(principal_angles=angles, mean_shift=shift, procrustes=_procrustes(model, other))


def _prepare_alike(ours: Pipeline, theirs: Pipeline) -> bool:
    """Tell whether a feature means the same in both. Under a step such as `clr`, it depends on all the others."""
    expect(objects=4 * (len(ours.inputs) + len(theirs.inputs)))
    if _recipe(ours) != _recipe(theirs):
        return False
    if ours.unknown_columns <= UnknownColumns.COUNTED:
        return True
    by_position = not (are_names(ours.inputs) and are_names(theirs.inputs))
    return len(ours.inputs) == len(theirs.inputs) and (by_position or -1 not in lookup(ours.inputs, theirs.inputs))


def _recipe(pipeline: Pipeline) -> list[object]:
    return [step.as_asked for step in pipeline.steps if not isinstance(step, TopFeatures)]


def _shared_features(ours: Pipeline, theirs: Pipeline) -> tuple[Array, Array]:
    """Give their positions in each: by name where both have names, and else by place among equally many columns."""
    if are_names(ours.inputs) and are_names(theirs.inputs):
        return _pairs(lookup(ours.features, theirs.features))
    places = np.arange(len(ours.inputs))
    if len(theirs.inputs) != len(places):
        return _pairs([])
    if not (are_names(ours.inputs) or are_names(theirs.inputs)) and set(ours.inputs) == set(theirs.inputs):
        return _pairs(lookup(ours.features, theirs.features))
    _, here, there = np.intersect1d(ours.of_features(places), theirs.of_features(places), return_indices=True)
    return here, there


def _pairs(found: list[int]) -> tuple[Array, Array]:
    there = np.array(found, dtype=np.intp)
    return np.flatnonzero(there >= 0), there[there >= 0]


def _angles(ours: PcaSolution, here: Array, theirs: PcaSolution, there: Array) -> list[float] | None:
    if ours.scaling.scaled != theirs.scaling.scaled:  # Their axes lie in spaces of different units.
        return None
    _make_room(len(here), ours.vectors.shape[1] + theirs.vectors.shape[1])
    bases = congruence.basis(ours.vectors[here]), congruence.basis(theirs.vectors[there])
    ranks = [basis.shape[1] for basis in bases]
    is_part = len(here) < max(len(ours.vectors), len(theirs.vectors))
    if not min(ranks) or (is_part and max(ranks) == len(here)):  # Axes that fill the few shared features always agree.
        return None
    return list(congruence.principal_angles(*bases).tolist())


def _mean_shift(ours: PcaSolution, here: Array, theirs: PcaSolution, there: Array) -> float | None:
    scaling = ours.scaling
    steps = (theirs.scaling.mean[there] - scaling.mean[here]) / scaling.scale[here]
    shift = math.hypot(*steps.tolist()) / math.sqrt(scaling.total_variance)
    return shift if math.isfinite(shift) else None


def _procrustes(model: Model, other: Model) -> Procrustes | None:
    """Rows without labels are never taken for the same samples."""
    ours, theirs = model.rows, other.rows
    if not (ours and theirs and are_names(ours.labels) and are_names(theirs.labels)):
        return None
    expect(objects=4 * (len(ours.labels) + len(theirs.labels)))
    known = positions(theirs.labels)
    here, there = _pairs([known.get(label, -1) for label in ours.labels])
    if len(here) < FEWEST_SAMPLES:
        return None
    _make_room(len(here), ours.scores.shape[1] + theirs.scores.shape[1])
    shapes = model.ordination.coordinates(ours.scores[here]), other.ordination.coordinates(theirs.scores[there])
    m_squared = congruence.procrustes(*shapes)
    return None if m_squared is None else Procrustes(n_samples=len(here), m_squared=m_squared)


def _make_room(n_rows: int, n_columns: int) -> None:
    reserve(40 * n_rows * n_columns, "Compare models with fewer components")
    expect(cells=10 * n_rows * n_columns, flops=30 * n_rows * n_columns**2)
