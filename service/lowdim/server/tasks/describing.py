"""Operations that read a stored model."""

from collections.abc import Callable

import numpy as np

from lowdim.io.writers import dumps
from lowdim.models import groups, monitoring, queries, tables
from lowdim.models.model import coordinates_of, rows_of
from lowdim.options import Options
from lowdim.persistence import model_file
from lowdim.plots import draw
from lowdim.plots.render import browser_bundle, render
from lowdim.resources import claim, claim_worker
from lowdim.server.tasks.call import Call, Reply, negotiate
from lowdim.spool import Blob, spooled
from lowdim.table import Selection, Table, pick, sample_rows

PICTURE_TYPES = (("application/json", "json"), ("image/svg+xml", "svg"), ("image/png", "png"))


def explained_variance(call: Call) -> Reply:
    options = call.options(queries.VarianceQuery)
    table = tables.explained_variance(call.model.fit, whole=options.all)
    if options.components:
        table = table.rows(np.array(pick(options.components, table.index, "component")))
    return _page(call, table, options)


def coordinates(call: Call) -> Reply:
    options = call.options(queries.CoordinatesQuery)
    table = tables.coordinates(call.model, options.metadata_columns)
    return _paged(call, len(table), lambda at: tables.of_components(table.rows(at), options.components), options)


def loadings(call: Call) -> Reply:
    options = call.options(queries.LoadingsQuery)
    _claim_pass(call, "fit")
    table = tables.of_components(tables.loadings(call.model.fit, options.kind), options.components)
    return _page(call, table.rows(tables.top_rows(table.values, options.top)) if options.top else table, options)


def features(call: Call) -> Reply:
    return _page(call, tables.features(call.model.fit), call.options(queries.Paging))


def quality(call: Call) -> Reply:
    options = call.options(queries.QualityQuery)
    _claim_pass(call, "rows")
    return _page(call, tables.of_components(tables.quality(call.model, options.kind), options.components), options)


def outliers(call: Call) -> Reply:
    options = call.options(queries.OutliersQuery)
    _claim_pass(call, "rows")
    count = len(rows_of(call.model).labels)
    return _paged(call, count, lambda at: monitoring.training_outliers(call.model, options, at), options)


def ellipses(call: Call) -> Reply:
    options = call.options(queries.EllipsesQuery)
    _claim_pass(call, "rows")
    points = groups.plane(coordinates_of(call.model), options.x, options.y)
    return _page(call, groups.ellipses(points, options.group, options.kind, options.level), options)


def clusters(call: Call) -> Reply:
    options = call.options(queries.ClustersQuery)
    points = tables.of_components(coordinates_of(call.model), options.components)
    return _page(call, groups.clusters(points, options.eps, options.min_samples), options)


def plot(call: Call) -> Reply:
    options = call.options(queries.PlotQuery)
    form = options.format or negotiate(call.accept, PICTURE_TYPES)
    if form != "json":
        claim_worker()
    claim(seconds=min(call.model.summary.n_samples * 1e-5 + (call.model.summary.n_features or 0) * 2e-6, 1))
    spec = dumps(draw(call.argument or "", call.model, options))
    media_type = next(media_type for media_type, name in PICTURE_TYPES if name == form)
    return Reply([spooled([spec if form == "json" else render(spec, form)])], media_type)


def vega_bundle(call: Call) -> bytes:
    claim_worker()
    return browser_bundle()


def export(call: Call) -> Reply:
    call.options(Options)
    disposition = f'attachment; filename="{call.model.summary.id}.npz"'
    return Reply([model_file.write(call.model)], model_file.MEDIA_TYPE, {"content-disposition": disposition})


def _claim_pass(call: Call, part: str) -> None:
    """For work that goes over a whole part, however little of it is asked for."""
    size = call.model.parts.get(part, Blob()).size
    claim(memory=4 * size, seconds=size * 4e-9)


def _page(call: Call, table: Table, options: queries.Paging) -> Reply:
    return _paged(call, len(table), table.rows, options)


def _paged(call: Call, count: int, rows: Callable[[Selection], Table], options: queries.Paging) -> Reply:
    page = slice(options.offset, None if options.limit is None else options.offset + options.limit)
    thinned = options.sample is not None and options.sample < count
    claim(seconds=count * 1e-8 + (options.sample or 0) * 2e-7 if thinned else 0)
    at = sample_rows(count, options.sample or 0)[page] if thinned else page
    return call.reply([rows(at)], options.format, **{"x-total-count": str(count)})
