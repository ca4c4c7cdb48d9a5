"""The FastAPI application around one server process's parts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from lowdim import __version__
from lowdim.errors import Error, MethodNotAllowed, NotFound
from lowdim.server import log, metrics, openapi, wrong_paths
from lowdim.server.auth import Permission
from lowdim.server.exchange import Exchange
from lowdim.server.middleware import RequestMiddleware, response_to
from lowdim.server.process import calm_collector
from lowdim.server.routes import ROUTERS, ROUTES
from lowdim.server.service import Service
from lowdim.server.shortcut import Shortcut
from lowdim.server.tasks.warmup import compile_kernels, compiled_mark
from lowdim.server.workers.slots import Lock


class Application(FastAPI):
    """FastAPI, with what it cannot know of uploads added to its OpenAPI document."""

    def openapi(self) -> dict[str, Any]:
        """Give the document, which is made once."""
        return self.openapi_schema or openapi.complete(super().openapi(), ROUTES)


def build(service: Service) -> ASGIApp:
    """Make the whole ASGI application."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        await service.jobs.sweep()
        chores = [asyncio.create_task(service.jobs.keep_sweeping()), asyncio.create_task(_watch(service))]
        chores.append(asyncio.create_task(service.catalog.keep_expiring()))
        await service.runner.until_warm()
        chores.append(asyncio.create_task(_compile_once(service)))
        calm_collector()
        yield {"settings": service.settings}  # For each `Connection`.
        await service.jobs.drain(service.settings.drain_seconds)
        for chore in chores:
            chore.cancel()
        await asyncio.wait(chores)
        service.close()

    app = _application(service.settings.root_path, lifespan)
    busiest = [route for route in ROUTES if route.name in ("transform", "infer", "check_rows")]
    return RequestMiddleware(Shortcut(app, busiest), service)


def describe() -> dict[str, Any]:
    """Give the OpenAPI document of a server with no prefix."""
    return _application("", None).openapi()


def _application(prefix: str, lifespan: Any) -> FastAPI:
    app = Application(
        title="lowdim",
        version=__version__,
        description=openapi.DESCRIPTION,
        servers=[{"url": prefix or "/"}],
        lifespan=lifespan,
        openapi_url=None,  # Our own route serves it, behind the checks of host and origin.
        redirect_slashes=False,
        separate_input_output_schemas=False,
        exception_handlers={HTTPException: _on_no_route, Error: _on_error, Exception: _on_error},
        telemetry={"tracing": False, "metrics": False, "logs": False},  # Its records would hold users' labels.
    )
    for router in ROUTERS:
        app.include_router(router)
    return app


async def _on_error(request: Request, error: Exception) -> Response:
    return response_to(error, Exchange.of(request.scope))


async def _on_no_route(request: Request, error: Any) -> Response:
    exchange, path = Exchange.of(request.scope), request.scope["path"]
    try:
        exchange.caller = exchange.service.access.identify(
            Permission.READ, exchange.headers, request.scope["http_version"]
        )
    except Error as refusal:
        return response_to(refusal, exchange)
    if error.status_code != 405:
        return response_to(NotFound(wrong_paths.no_such_path(path)), exchange)
    allowed = ", ".join(
        sorted({method for route in ROUTES if route.path_regex.match(path) for method in route.methods or ()})
    )
    response = response_to(MethodNotAllowed(wrong_paths.wrong_method(request.method, path, allowed)), exchange)
    response.headers["allow"] = allowed
    return response


async def _compile_once(service: Service) -> None:
    """Compile the kernels at a release's first start. Of a host's server processes, only one does."""
    mark, turn = compiled_mark(service.runner.cache), Lock(service.settings.data_dir / "locks")
    if not mark.exists() and turn.hold():
        try:
            await service.runner.run_apart(partial(compile_kernels, mark))
        finally:
            turn.release()


async def _watch(service: Service) -> None:
    """End stalled uploads and spare workers, and keep the gauges up to date."""
    while True:
        service.receiver.end_stalled()
        service.runner.retire_spare()
        metrics.running.set(service.runner.running)
        metrics.waiting.set(service.runner.admission.waiting)
        metrics.dropped_lines.set(log.n_dropped())
        await asyncio.sleep(0.25)
