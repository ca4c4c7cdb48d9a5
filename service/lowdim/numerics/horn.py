"""Parallel analysis (Horn, 1965), with noise made by permuting each column on its own (Buja and Eyuboglu, 1992)."""

import numpy as np
import scipy.sparse

from lowdim.errors import DegenerateData
from lowdim.matrix import Array, Either, Matrix, is_sparse, n_bytes
from lowdim.numerics import pca
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.parallel import map_threads, slices
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.selection import ComponentSelection
from lowdim.resources import allowance, leave_event_loop, report, reserve

FIRST_COUNT = 20  # So many components are compared at first, and three times as many while all of them beat noise.
FEW_CELLS = 10**6  # The noise of a larger table varies so little that 19 permutations serve in place of 199.


def fit(rows: Matrix, seed: int, *, center: bool, scale: bool) -> tuple[PcaSolution, Array]:
    """Give the PCA of the leading components that beat noise, and the noise's 95th percentile for the first ones."""
    leave_event_loop()
    count = FIRST_COUNT
    while True:
        selection = ComponentSelection(count, at_most=True)
        solution = pca.fit(rows, selection, center=center, scale=scale)
        noise = _noise(rows, selection, seed, center=center, scale=scale)
        values = solution.eigenvalues
        n_kept = int(np.logical_and.accumulate(values > noise[: len(values)] * (1 + 1e-9)).sum())
        if n_kept < count:
            break
        count *= 3
    if not n_kept:
        cure = "" if scale else "If the features' units differ, set scale=true. "
        raise DegenerateData(
            f"No component beats noise: the first eigenvalue is {values[0]:.4g}, and permuted columns reach "
            f"{noise[0]:.4g}. {cure}To see the components all the same, give n_components as a count."
        )
    return solution.derive(np.ones(n_kept)), noise


def _noise(rows: Matrix, selection: ComponentSelection, seed: int, *, center: bool, scale: bool) -> Array:
    """Give the 95th percentile of each leading eigenvalue, over tables whose columns are unrelated."""
    count, threads = selection.n_components or 0, allowance.get().threads
    generators = np.random.default_rng(seed).spawn(199 if rows.size <= FEW_CELLS else 19)
    columns = _by_column(rows)
    reserve((2 + 2 * threads) * n_bytes(rows))

    def spectrum(generator: np.random.Generator) -> Array:
        found = pca.fit(_permuted(columns, generator), selection, center=center, scale=scale).eigenvalues
        return np.pad(found, (0, count - len(found)))

    spectra: list[Array] = []
    for at in slices(len(generators), max(threads, len(generators) // 20)):
        spectra += map_threads(spectrum, generators[at])
        report(0.5 + 0.4 * at.stop / len(generators))
    noise: Array = np.sort(spectra, axis=0)[-((len(spectra) + 1) // 20)]
    return noise


def _by_column(rows: Either) -> Either:
    """Give features × samples."""
    return rows.T.tocsr() if is_sparse(rows) else np.ascontiguousarray(rows.T)


def _permuted(columns: Either, generator: np.random.Generator) -> Matrix:
    """Give samples × features, with each feature's values in a random order of its own."""
    if not is_sparse(columns):
        return generator.permuted(columns, axis=1).T
    places = np.empty_like(columns.indices)
    load_kernels("scattering").scatter(columns.indptr, columns.shape[1], generator.random(columns.size), places)
    permuted: Matrix = scipy.sparse.csr_array((columns.data, places, columns.indptr), shape=columns.shape).T.tocsr()
    return permuted
