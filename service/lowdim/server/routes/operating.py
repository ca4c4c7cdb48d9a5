"""Routes for health probes and for Prometheus."""

import asyncio

from fastapi import Response

from lowdim.errors import Unavailable
from lowdim.server import metrics, schemas
from lowdim.server.auth import Permission
from lowdim.server.dependencies import Current
from lowdim.server.keys import DEFAULT_SPACE
from lowdim.server.routing import allow, new_router
from lowdim.server.schemas import reply_in
from lowdim.server.store import models
from lowdim.server.store.database import Database

router = new_router("Operating")

READY_SECONDS = 3


@router.get("/healthz", dependencies=[allow(Permission.PROBE)])
async def is_alive() -> schemas.Health:
    """Tell whether the process answers."""
    return schemas.Health(status="ok")


@router.get("/readyz", dependencies=[allow(Permission.PROBE)])
async def is_ready(exchange: Current) -> schemas.Readiness:
    """Tell whether the database answers, and takes writes.

    A full disk is a 200 with the status `storage_full`, so that a load balancer still passes on reads and deletes.
    """
    await require_ready(database := exchange.service.database)
    return schemas.Readiness(status="storage_full" if database.is_full() else "ok")


@router.get(
    "/metrics",
    dependencies=[allow(Permission.READ)],
    responses=reply_in({"text/plain": {"type": "string"}}),
    response_class=Response,
)
async def get_metrics() -> Response:
    """Get Prometheus metrics."""
    return Response(await asyncio.to_thread(metrics.exposition), media_type=metrics.MEDIA_TYPE)


async def require_ready(database: Database) -> None:
    """Raise unless the database answers a query soon, and can be written."""
    try:
        async with asyncio.timeout(READY_SECONDS):
            await database.read(models.newest, DEFAULT_SPACE, page_size=1)
            await database.require_writable()
    except TimeoutError:
        raise Unavailable("The database does not answer. Try again in a few seconds.") from None
