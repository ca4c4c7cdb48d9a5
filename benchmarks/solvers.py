"""The arithmetic alone, in this process, with the threads that a worker would have."""

import warnings
from functools import partial

import numpy as np
import skbio
from scipy.spatial.distance import pdist, squareform

from benchmarks.fits import pcoa_eigenvalues
from benchmarks.measure import Draw, Row, Rows, measure, relative_error
from lowdim.numerics import pcoa
from lowdim.numerics.distances import PLAIN_METRICS, Metric, distances
from lowdim.numerics.selection import ComponentSelection
from tests.harness.answers import counts

warnings.simplefilter("ignore")


def of_distances(draw: Draw) -> Rows:
    matrix = squareform(pdist(counts(*draw.near(5000, 80), draw.number()), "braycurtis"))
    theirs, error = skbio.DistanceMatrix(matrix), partial(relative_error, expected=pcoa_eigenvalues(matrix))
    ours = measure(lambda: pcoa.fit(matrix**2, ComponentSelection(10)).eigenvalues, error)
    solve = partial(skbio.stats.ordination.pcoa, theirs, method="fsvd", dimensions=10)
    yield Row(f"Solver, PCoA of {len(matrix):,}", ours, "`fsvd`", measure(solve, lambda result: error(result.eigvals)))
    for correction in ("lingoes", "cailliez"):
        yield Row(
            f"Solver, PCoA of {len(matrix):,}, `{correction}`",
            measure(lambda name=correction: pcoa.fit(matrix**2, ComponentSelection(10), name)),
        )


def of_metrics(draw: Draw) -> Rows:
    shape = draw.near(2000, 2000)
    for name, level in (("dense", 5), ("95% zeros", 0.037)):
        table = counts(*shape, draw.number(), level)
        for metric in PLAIN_METRICS:
            yield _metric_row(f"`{metric}`, {shape[0]:,} × {shape[1]:,}, {name}", table, metric)


def _metric_row(work: str, table: np.ndarray, metric: Metric) -> Row:
    theirs = partial(pdist, table > 0 if metric == "jaccard" else table, metric)
    expected = squareform(theirs())
    ours = measure(
        partial(distances, table, None, metric), lambda found: np.abs(found - expected).max() / expected.max()
    )
    return Row(work, ours, "`pdist`", measure(theirs))
