"""Square tables of a dataset: the distances between its samples, or the covariances between its features."""

import numpy as np

from lowdim.io.dataset import Dataset
from lowdim.io.writers import Encoding
from lowdim.matrix import Array, n_bytes
from lowdim.methods import unifrac
from lowdim.methods.distances import measured, scaled_features, sent_features
from lowdim.numerics.distances import Metric
from lowdim.numerics.moments import Moments
from lowdim.numerics.scaling import Scaling
from lowdim.options import option
from lowdim.preprocessing.options import PreparingOnly
from lowdim.preprocessing.pipeline import prepare
from lowdim.resources import expect, reserve
from lowdim.table import Table


class CovarianceOptions(Encoding, PreparingOnly):
    """The options of `covariance` and `correlation`."""


class DistancesOptions(Encoding, PreparingOnly):
    """The options of `distances`."""

    metric: Metric = option("euclidean", "As SciPy defines it, or for UniFrac scikit-bio.")


def distances(dataset: Dataset, options: DistancesOptions) -> Table:
    """Give samples × samples."""
    features, tree = sent_features(dataset, options, options.metric)
    table = _prepared(features, options)
    return Table(measured(table, options.metric, unifrac.branches(tree, table)), table.index, table.index)


def covariance(dataset: Dataset, options: CovarianceOptions) -> Table:
    """Give features × features, over n − 1."""
    table = _prepared(dataset.samples(options), options)
    return Table(_covariances(table)[0], table.columns, table.columns)


def correlation(dataset: Dataset, options: CovarianceOptions) -> Table:
    """Give Pearson's correlations as features × features. A constant feature has none, so its cells are NaN."""
    table = _prepared(dataset.samples(options), options)
    covariances, std = _covariances(table)
    std = np.where(std > 0, std, np.nan)
    correlations = (covariances / np.outer(std, std)).clip(-1, 1)
    np.fill_diagonal(correlations, std / std)
    return Table(correlations, table.columns, table.columns)


def _prepared(features: Table, options: PreparingOnly) -> Table:
    table = prepare(features, options).table
    return scaled_features(table, scale=True)[0] if options.scale else table


def _covariances(table: Table) -> tuple[Array, Array]:
    """Give the covariances, and the standard deviations with 0 for a feature that varies only by rounding."""
    n_samples, n_features = table.values.shape
    cure = f"Send fewer features, since memory grows as {n_features:,} × {n_features:,}"
    reserve(n_bytes(table.values) + 32 * n_features**2, cure)
    expect(flops=n_samples * n_features**2, cells=5 * n_features**2)
    moments = Moments.of(table.values)
    return (moments.scatter + moments.scatter.T) / (2 * (n_samples - 1)), Scaling.of(moments).std
