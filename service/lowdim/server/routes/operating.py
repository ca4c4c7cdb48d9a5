import asyncio

from starlette.requests import Request
from starlette.responses import Response

from lowdim.errors import Unavailable
from lowdim.server import metrics, schemas
from lowdim.server.bodies import respond_json
from lowdim.server.routing import Routes
from lowdim.server.service import service_of
from lowdim.server.store import models

route = Routes("Operating")

READY_SECONDS = 3


@route("GET", "/healthz", schemas.Health)
async def is_alive(request: Request) -> Response:
    """Whether the process answers."""
    return respond_json({"status": "ok"})


@route("GET", "/readyz", schemas.Health)
async def is_ready(request: Request) -> Response:
    """Whether the database answers."""
    await require_ready(request)
    return respond_json({"status": "ok"})


@route("GET", "/metrics", {"text/plain": str})
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(await asyncio.to_thread(metrics.exposition), media_type=metrics.MEDIA_TYPE)


async def require_ready(request: Request) -> None:
    service = service_of(request)
    try:
        async with asyncio.timeout(READY_SECONDS):
            await service.database.read(models.newest, page_size=1)
    except TimeoutError:
        raise Unavailable("The database does not answer. Try again in a few seconds.") from None
