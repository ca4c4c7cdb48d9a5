"""Operations on a table that store nothing."""

from dataclasses import asdict

import numpy as np

from lowdim.io.writers import dumps
from lowdim.models import distances, groups
from lowdim.models.features import Origin, prepare
from lowdim.models.options import Preparing
from lowdim.models.pcoa import about_features, scaled_features
from lowdim.models.queries import CovarianceOptions, DistancesOptions, PermanovaOptions
from lowdim.models.summary import Caution
from lowdim.numerics.moments import Moments
from lowdim.numerics.permanova import permanova as test_groups
from lowdim.numerics.scaling import Scaling
from lowdim.resources import claim
from lowdim.server.tasks import inputs
from lowdim.server.tasks.call import Call, Reply
from lowdim.spool import Blob
from lowdim.table import Table


def distance_matrix(call: Call) -> Reply:
    upload, options = call.unpack(DistancesOptions)
    call.table_format(options.format)
    table = _prepared(*inputs.features_of(upload, options), options)
    return call.reply([Table(distances.measured(table, options.metric), table.index, table.index)], options.format)


def covariance(call: Call) -> Reply:
    return _between_features(call, correlate=False)


def correlation(call: Call) -> Reply:
    return _between_features(call, correlate=True)


def permanova(call: Call) -> Reply:
    upload, options = call.unpack(PermanovaOptions)
    table, origin = inputs.samples_of(upload, options)
    noticed: list[Caution] = []
    if options.metric != "precomputed":
        prepared = prepare(table, options, origin.layout)
        table, scaling = scaled_features(prepared.table, scale=options.scale)
        noticed = prepared.cautions + about_features(scaling, prepared.table, options)
    numbers = groups.group_numbers(table, options.group)
    if options.metric == "precomputed":
        squared = distances.squared(table)
    else:
        squared = distances.square(distances.measured(table, options.metric))
    result = asdict(test_groups(squared, numbers, options.permutations, options.seed))
    return Reply([Blob(dumps(result | {"warnings": [caution.model_dump() for caution in noticed]}))])


def _prepared(table: Table, origin: Origin, options: Preparing) -> Table:
    table = prepare(table, options, origin.layout).table
    return scaled_features(table, scale=True)[0] if options.scale else table


def _between_features(call: Call, *, correlate: bool) -> Reply:
    upload, options = call.unpack(CovarianceOptions)
    table = _prepared(*inputs.features_of(upload, options), options)
    width = len(table.columns)
    cure = f"Send fewer features, since memory grows as {width:,} × {width:,}"
    claim(memory=table.values.nbytes + 32 * width**2, seconds=width**2 * (len(table) * 3e-11 + 1e-8), cure=cure)
    moments = Moments.of(table.values)
    matrix = (moments.scatter + moments.scatter.T) / (2 * (len(table) - 1))
    if correlate:  # A constant has no correlation with anything, so its cells are null.
        sizes = np.where((std := Scaling.of(moments).std) > 0, std, np.nan)
        matrix = (matrix / np.outer(sizes, sizes)).clip(-1, 1)
        np.fill_diagonal(matrix, sizes / sizes)
    return call.reply([Table(matrix, table.columns, table.columns)], options.format)
