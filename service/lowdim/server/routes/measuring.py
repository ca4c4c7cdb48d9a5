from starlette.requests import Request
from starlette.responses import Response

from lowdim.io.options import Sampling
from lowdim.models.queries import CovarianceOptions, DistancesOptions, PermanovaOptions
from lowdim.server import schemas
from lowdim.server.routes.fitting import STUDENTS
from lowdim.server.routing import Routes
from lowdim.server.schemas import table_reply
from lowdim.server.service import Operation, service_of
from lowdim.server.tasks import measuring, previewing
from lowdim.server.tasks.call import Reply

route = Routes("Measuring")

SITES = {
    "columns": ["oak", "ash", "soil"],
    "data": [[9, 1, "clay"], [7, 2, "clay"], [8, 0, "clay"], [1, 6, "sand"], [2, 9, "sand"], [0, 7, "sand"]],
    "metric": "braycurtis",
    "group": "soil",
}


async def measure(request: Request, operation: Operation[Reply]) -> Response:
    service = service_of(request)
    return await service.answer(request, operation, await service.call(request))


@route("POST", "/v1/preview", schemas.Preview, options=Sampling, takes_table=True, example=STUDENTS)
async def preview(request: Request) -> Response:
    """See how a table would be read, without fitting it."""
    return await measure(request, previewing.preview)


@route("POST", "/v1/distances", table_reply(), options=DistancesOptions, takes_table=True, example=STUDENTS)
async def distances(request: Request) -> Response:
    """The distances between rows."""
    return await measure(request, measuring.distance_matrix)


@route("POST", "/v1/covariance", table_reply(), options=CovarianceOptions, takes_table=True, example=STUDENTS)
async def covariance(request: Request) -> Response:
    """The covariances between features, over n − 1."""
    return await measure(request, measuring.covariance)


@route(
    "POST",
    "/v1/correlation",
    table_reply(schemas.GappedTable),
    options=CovarianceOptions,
    takes_table=True,
    example=STUDENTS,
)
async def correlation(request: Request) -> Response:
    """Pearson's correlations between features, with nulls for a constant one."""
    return await measure(request, measuring.correlation)


@route("POST", "/v1/permanova", schemas.Permanova, options=PermanovaOptions, takes_table=True, example=SITES)
async def permanova(request: Request) -> Response:
    """Test whether groups differ, by PERMANOVA."""
    return await measure(request, measuring.permanova)
