"""The arithmetic and the readers alone, in this process, with the threads that a worker would have."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import skbio
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA

from benchmarks.fits import pcoa_eigenvalues, variances
from benchmarks.measure import Draw, Row, Rows, measure, relative_error
from lowdim.numerics import pca, pcoa
from lowdim.numerics.distances import PLAIN_METRICS, Metric, distances
from lowdim.numerics.selection import ComponentSelection
from tests.harness.answers import counts, signal
from tests.io.support import read

warnings.simplefilter("ignore")


def of_pca(draw: Draw) -> Rows:
    shapes = [(200_000, 100, 10), (60_000, 784, 50), (200, 20_000, 10), (1000, 20_000, 10), (5000, 5000, 10)]
    for *shape, n_components in shapes:
        yield from _pca_rows(signal(*draw.near(*shape), draw.number()), n_components)


def _pca_rows(rows: np.ndarray, n_components: int) -> Rows:
    (n_samples, n_features), error = rows.shape, partial(relative_error, expected=variances(rows))
    tall, work = n_samples > 10 * n_features, f"Solver, {n_samples:,} × {n_features:,}, k {n_components}"
    ours = measure(lambda: pca.fit(rows, ComponentSelection(n_components)).eigenvalues, error)
    theirs = {
        solver: measure(lambda solver=solver: PCA(n_components, svd_solver=solver).fit(rows).explained_variance_, error)
        for solver in (["covariance_eigh"] if tall else ["arpack", "randomized"])
    }
    best = min(theirs, key=lambda solver: theirs[solver].seconds)
    yield Row(work, ours, f"`{best}`", theirs[best])
    if tall:
        yield Row(work, ours, "the bare product", measure(lambda: rows.T @ rows))


def of_distances(draw: Draw) -> Rows:
    matrix = squareform(pdist(counts(*draw.near(5000, 80), draw.number()), "braycurtis"))
    theirs, error = skbio.DistanceMatrix(matrix), partial(relative_error, expected=pcoa_eigenvalues(matrix))
    ours = measure(lambda: pcoa.fit(matrix**2, ComponentSelection(10)).eigenvalues, error)
    for method in ("fsvd",):
        solve = partial(skbio.stats.ordination.pcoa, theirs, method=method, dimensions=10)
        yield Row(
            f"Solver, PCoA of {len(matrix):,}",
            ours,
            f"`{method}`",
            measure(solve, lambda result: error(result.eigvals)),
        )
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


def of_reading(draw: Draw) -> Rows:
    for shape, labelled in (
        ((20_000, 250), False),
        ((20_000, 250), True),
        ((250, 20_000), True),
        ((50, 100_000), True),
    ):
        frame = pd.DataFrame(signal(*draw.near(*shape), draw.number())).add_prefix("f").add_prefix("s", axis=0)
        yield _reading_row(frame, labelled)


def _reading_row(frame: pd.DataFrame, labelled: bool) -> Row:
    body = frame.to_csv(index=labelled).encode()
    error: Callable[[Any], float] = lambda table: float(np.abs(table.values / frame.to_numpy() - 1).max())  # noqa: E731
    theirs = measure(lambda: pd.read_csv(io.BytesIO(body), index_col=0 if labelled else None), error)
    work = f"Reading CSV, {len(frame):,} × {frame.shape[1]:,}{', labelled' * labelled} ({len(body) / 1e6:.0f} MB)"
    return Row(work, measure(partial(read, body), error), "`read_csv`", theirs)
