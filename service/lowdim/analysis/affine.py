"""A model as one matrix and one offset, which any language can apply."""

from typing import Any

import numpy as np

from lowdim.errors import NotAvailable
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics import savgol
from lowdim.preprocessing.step import Step
from lowdim.preprocessing.steps import SavitzkyGolay, TopFeatures
from lowdim.resources import expect, reserve

_CURE = "Post rows to its transform, or export it without format and open that with lowdim.load."


def affine_map(model: Model) -> dict[str, Any]:
    """Give `{features, components, offset, matrix}`, where coordinates = row · matrix + offset."""
    ordination, inputs = model.ordination, model.pipeline.inputs
    if (solution := ordination.axes) is None:
        raise NotAvailable(f"Only a PCA, or a PCoA with metric=euclidean, is a matrix and an offset. {_CURE}")
    n_cells = len(inputs) * len(ordination.components)
    reserve(80 * n_cells)
    expect(objects=n_cells + len(inputs))
    matrix = ordination.coordinates(solution.vectors / solution.scaling.scale[:, None])
    offset = -solution.scaling.center @ matrix
    for step in reversed(model.pipeline.steps):
        matrix = _before(step, matrix, len(inputs))
    matrix = np.ascontiguousarray(matrix)
    return {"features": list(inputs), "components": ordination.components, "offset": offset, "matrix": matrix}


def _before(step: Step, matrix: Array, n_inputs: int) -> Array:
    """Give the matrix that does to the rows before a step what this one does to those after it."""
    if isinstance(step, SavitzkyGolay):
        return savgol.adjoint(matrix, step.window, step.derivative)
    if not isinstance(step, TopFeatures):
        raise NotAvailable(f"{step.option} is not linear, so the model is no matrix and offset. {_CURE}")
    whole = np.zeros((n_inputs, matrix.shape[1]))
    whole[step.kept(np.arange(n_inputs))] = matrix
    return whole
