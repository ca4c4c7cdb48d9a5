"""Distances between sparse tables of counts, in this process, with the threads that a worker would have."""

import io
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from skbio import TreeNode
from skbio.diversity import beta_diversity

from benchmarks.measure import Draw, Row, Rows, measure
from lowdim.io.readers import newick
from lowdim.methods import unifrac
from lowdim.methods.distances import measured
from lowdim.numerics.distances import distances
from lowdim.spool import Blob
from lowdim.table import Table
from tests.harness.answers import random_newick

N_CHECKED = 100  # Errors are taken over the first so many samples.


def run(draw: Draw) -> Rows:
    yield from _braycurtis_rows(_community(*draw.near(5000, 2000), 0.05, draw.number()))
    yield from _unifrac_rows(_community(*draw.near(2000, 20_000), 0.02, draw.number()), draw.number())


def _community(n_samples: int, n_features: int, density: float, seed: int) -> np.ndarray:
    """Counts with log-normal prevalence: a few features are in most samples, and most are in few."""
    rng = np.random.default_rng(seed)
    prevalence = rng.lognormal(sigma=1.5, size=n_features)
    for _ in range(20):
        prevalence = np.minimum(prevalence * density / prevalence.mean(), 1)
    shape = n_samples, n_features
    return rng.geometric(0.05, shape) * (rng.random(shape) < prevalence)


def _error(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(found[: len(expected)] - expected).max() / expected.max())


def _braycurtis_rows(counts: np.ndarray) -> Rows:
    table = counts.astype(float)
    error = partial(_error, expected=cdist(table[:N_CHECKED], table, "braycurtis"))
    with patch("lowdim.numerics.distances.MOSTLY_ZEROS", 0):
        dense = measure(partial(distances, table, None, "braycurtis"), error)
    for form, rows in (("a sparse matrix", sparse.csr_array(table)), ("an array", table)):
        work = f"`braycurtis`, {len(table):,} × {table.shape[1]:,}, {(table == 0).mean():.0%} zeros, as {form}"
        yield Row(work, measure(partial(distances, rows, None, "braycurtis"), error), "our dense kernel", dense)


def _unifrac_rows(counts: np.ndarray, seed: int) -> Rows:
    """Both sides start from the Newick text."""
    names = [f"t{at}" for at in range(counts.shape[1])]
    text = random_newick(names, seed)
    table = Table(sparse.csr_array(counts.astype(float)), [f"s{at}" for at in range(len(counts))], names)

    def ours(metric: str) -> np.ndarray:
        return measured(table, metric, unifrac.branches(newick.read(Blob(text.encode()))[0], table))

    def theirs(metric: str, rows: np.ndarray) -> np.ndarray:
        return beta_diversity(metric, rows, taxa=names, tree=TreeNode.read(io.StringIO(text)), engine="numba").data

    for metric in unifrac.ON_TREES:
        expected = theirs(metric, counts[:N_CHECKED])
        side = measure(partial(ours, metric), lambda found, expected=expected: _error(found[:, :N_CHECKED], expected))
        work = f"`{metric}`, {len(counts):,} samples, {len(names):,} tips"
        yield Row(work, side, "scikit-bio", measure(partial(theirs, metric, counts)))
