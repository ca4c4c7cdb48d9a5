"""Made-up data, and independent answers to hold results against."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

SQUARE = np.array([[3.0, 1], [-3, -1], [-1, 3], [1, -3]]) * [2, 1]


def iris():
    data = load_iris()
    table = pd.DataFrame(data.data, columns=["sepal_length", "sepal_width", "petal_length", "petal_width"])
    return table.assign(species=data.target_names[data.target])


def signal(count, width, seed=0, rank=200):
    """Rows with a slowly falling spectrum, noise, and an offset in each column."""
    rng, rank = np.random.default_rng(seed), min(rank, count, width)
    mixing = rng.normal(size=(rank, width)) * np.arange(1, rank + 1)[:, None] ** -0.6
    rows = rng.normal(size=(count, rank)) @ mixing
    rows += rng.normal(scale=0.4, size=(count, width))
    return rows + rng.uniform(-6, 6, width)


def with_spectrum(count, width, singular_values, seed=0):
    """Centred rows with exactly these singular values."""
    rng = np.random.default_rng(seed)
    left = rng.normal(size=(count, len(singular_values)))
    left, right = np.linalg.qr(left - left.mean(axis=0)).Q, np.linalg.qr(rng.normal(size=(width, left.shape[1]))).Q
    return left * singular_values @ right.T


def counts(count, width, seed=0, level=1.0):
    """Species along a few gradients."""
    rng = np.random.default_rng(seed)
    return rng.poisson(level * np.exp(rng.normal(size=(count, 6)) @ rng.normal(size=(6, width)) / 3)).astype(float)


def svd_of(rows, center=True, scale=False):
    """Variances and axes, by LAPACK."""
    rows = np.asarray(rows, float)
    for _ in range(2 * center):
        rows = rows - rows.mean(axis=0)
    if scale:
        rows = rows / np.sqrt(np.square(rows).sum(axis=0) / (len(rows) - 1))
    _, singular, axes = np.linalg.svd(rows, full_matrices=False)
    return singular**2 / (len(rows) - 1), axes.T


def gower(matrix):
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    return -centring @ matrix @ centring / 2


def close(actual, expected, tolerance=1e-8):
    """Each within a share of its own size."""
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), rtol=tolerance)


def near(actual, expected, tolerance=1e-7, up_to_sign=False):
    """Each within a share of the largest."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    if up_to_sign:
        actual = actual * np.sign((actual * expected).sum(axis=0))
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.nanmax(np.abs(expected)))


def warned(model):
    return {warning["code"] for warning in model["warnings"]}


def random_newick(names, seed=0):
    """A rooted tree of these tips, joined in random pairs."""
    rng, clades = np.random.default_rng(seed), list(names)
    while len(clades) > 1:
        pair = [f"{clades.pop(rng.integers(len(clades)))}:{rng.exponential(0.1):.6g}" for _ in range(2)]
        clades.append(f"({','.join(pair)})")
    return f"{clades[0]};"
