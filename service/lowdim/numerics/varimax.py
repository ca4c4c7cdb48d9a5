"""Varimax (Kaiser, 1958): the rotation that makes each component's squared loadings vary the most."""

from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from lowdim.errors import DegenerateData
from lowdim.matrix import Array
from lowdim.numerics.parallel import map_threads, row_blocks
from lowdim.numerics.pca_solution import squared_norms
from lowdim.resources import leave_event_loop, reserve

MOST_STEPS, MOST_FLOPS = 1000, 1e10  # Of R's iteration.
MOST_POLISHING_STEPS = 10_000


def varimax(loadings: Array) -> Array:
    """Give the orthogonal matrix that rotates loadings (features × components, no row of zeros), as R's `varimax`.

    R's own iteration comes first, so that of several local maxima it is R's that is found. It crawls where the
    criterion is flat, and it can swing to and fro, so a quasi-Newton method finishes.
    """
    n_features, n_components = loadings.shape
    if n_components == 1:
        return np.eye(1)
    leave_event_loop()
    reserve(8 * (2 * loadings.size + 40 * n_components**2), "Rotate fewer components")
    gradient = _gradient_for(loadings / np.sqrt(squared_norms(loadings))[:, None])
    rotation, before = np.eye(n_components), 0.0
    for _ in range(min(MOST_STEPS, int(MOST_FLOPS / (4 * n_features * n_components**2)))):
        left, sizes, right = np.linalg.svd(gradient(rotation))
        rotation = left @ right
        if sizes.sum() <= before * (1 + 1e-10):
            break
        before = sizes.sum()
    return _polished(gradient, rotation)


def _gradient_for(loadings: Array) -> Callable[[Array], Array]:
    """Give a quarter of the criterion's gradient at a rotation. Its inner product with that is the criterion itself."""
    gram = loadings.T @ loadings
    blocks = [loadings[at] for at in row_blocks(loadings.shape, at_least=len(gram))]

    def of_cubes(block: Array, rotation: Array) -> Array:
        rotated = block @ rotation
        rotated *= np.square(rotated)
        return np.asarray(block.T @ rotated)

    def gradient(rotation: Array) -> Array:
        cubic = np.sum(map_threads(partial(of_cubes, rotation=rotation), blocks), axis=0)
        linear = gram @ rotation
        return np.asarray(cubic - linear * (rotation * linear).sum(axis=0) / len(loadings))

    return gradient


def _polished(gradient_at: Callable[[Array], Array], start: Array) -> Array:
    """Climb to the nearest maximum by L-BFGS, over start · (I − A)⁻¹(I + A) for skew-symmetric A (Cayley's map)."""
    from scipy.optimize import minimize

    identity, upper = np.eye(len(start)), np.triu_indices(len(start), 1)

    def turned(angles: Array) -> tuple[Array, Array]:
        skew = np.zeros_like(start)
        skew[upper] = angles
        inverse = np.linalg.inv(identity - skew + skew.T)
        return start @ (2 * inverse - identity), inverse

    def loss(angles: Array) -> tuple[float, Array]:
        rotation, inverse = turned(angles)
        gradient = gradient_at(rotation)
        by_skew = 8 * inverse.T @ start.T @ gradient @ inverse.T
        return -float((gradient * rotation).sum()), (by_skew.T - by_skew)[upper]

    # Symmetric loadings, such as those of two scaled features, start at a minimum, where there is no slope to follow.
    nudge = np.random.default_rng(0).normal(scale=1e-4, size=len(upper[0]))
    limits = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": MOST_POLISHING_STEPS}
    with threadpool_limits(1):  # The threads of SciPy's BLAS would spin while NumPy's work, and the other way round.
        found = minimize(loss, nudge, jac=True, method="L-BFGS-B", options=limits)
    if found.nit >= MOST_POLISHING_STEPS:
        raise DegenerateData("Varimax does not settle on these components. Rotate fewer, with n_components.")
    return turned(found.x)[0]
