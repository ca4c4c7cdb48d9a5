from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from lowdim.errors import NotFound, listed
from lowdim.models import queries
from lowdim.options import Options
from lowdim.persistence import model_file
from lowdim.plots import PLOTS
from lowdim.server import schemas
from lowdim.server.caching import not_modified, validators
from lowdim.server.routing import Endpoint, Routes
from lowdim.server.schemas import GappedTable, MixedTable, NumberTable, table_reply
from lowdim.server.service import FIT, ROWS, WHOLE, Operation, service_of
from lowdim.server.tasks import describing
from lowdim.server.tasks.call import Reply

route = Routes("Reading")

PICTURES = {"application/json": dict[str, Any], "image/svg+xml": str, "image/png": schemas.BINARY}


def get(name: str, reply: Any, options: type[Options] | None) -> Callable[[Endpoint], Endpoint]:
    return route("GET", f"/v1/models/{{model}}/{name}", reply, options=options, headers=("If-None-Match",))


async def read(
    request: Request, operation: Operation[Reply], parts: tuple[str, ...], argument: str | None = None
) -> Response:
    """A model never changes, so its ID and the question settle the answer before any of it is loaded."""
    service, scope = service_of(request), request.scope
    question = operation.__name__, argument, scope["query_string"], scope["by_name"].get("accept")
    if unchanged := not_modified(request, validators(await service.resolve(request), *question)):
        return unchanged
    call = await service.call(request, await service.model(request, parts), argument)
    return await service.answer(request, operation, call, validators(scope["model_id"], *question))


@get("explained-variance", table_reply(GappedTable), queries.VarianceQuery)
async def get_explained_variance(request: Request) -> Response:
    """Each component's eigenvalue and share of the variance."""
    return await read(request, describing.explained_variance, FIT)


@get("coordinates", table_reply(NumberTable | MixedTable), queries.CoordinatesQuery)
async def get_coordinates(request: Request) -> Response:
    """The training rows' coordinates."""
    return await read(request, describing.coordinates, ROWS)


@get("loadings", table_reply(), queries.LoadingsQuery)
async def get_loadings(request: Request) -> Response:
    """How each feature bears on each component."""
    return await read(request, describing.loadings, FIT)


@get("features", table_reply(), queries.Paging)
async def get_features(request: Request) -> Response:
    """Each feature's centre, scale, standard deviation and count of missing cells."""
    return await read(request, describing.features, FIT)


@get("quality", table_reply(), queries.QualityQuery)
async def get_quality(request: Request) -> Response:
    """How well each row is shown by each component, or how much it adds to it."""
    return await read(request, describing.quality, ROWS)


@get("outliers", table_reply(MixedTable), queries.OutliersQuery)
async def get_outliers(request: Request) -> Response:
    """The training rows' T² and Q, with their limits."""
    return await read(request, describing.outliers, ROWS)


@get("ellipses", table_reply(GappedTable), queries.EllipsesQuery)
async def get_ellipses(request: Request) -> Response:
    """An ellipse around each group.

    Groups of under four rows get nulls.
    """
    return await read(request, describing.ellipses, ROWS)


@get("clusters", table_reply(), queries.ClustersQuery)
async def get_clusters(request: Request) -> Response:
    """DBSCAN on the coordinates, with −1 for noise."""
    return await read(request, describing.clusters, ROWS)


@get("plots/{kind}", PICTURES, queries.PlotQuery)
async def get_plot(request: Request) -> Response:
    """A plot, as a Vega-Lite spec, SVG or PNG."""
    if (kind := request.path_params["kind"]) not in PLOTS:
        raise NotFound(f"There is no such plot. The kinds are {listed(list(PLOTS))}.")
    return await read(request, describing.plot, ROWS, kind)


@get("export", {model_file.MEDIA_TYPE: schemas.BINARY}, None)
async def export_model(request: Request) -> Response:
    """The model as a file that `import` and plain NumPy can open."""
    return await read(request, describing.export, WHOLE)
