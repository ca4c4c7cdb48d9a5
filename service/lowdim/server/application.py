"""The FastAPI application around one server process's parts."""

import asyncio
import gc
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from lowdim.errors import MethodNotAllowed, NotFound
from lowdim.server import metrics, openapi, problems
from lowdim.server.middleware import RequestMiddleware
from lowdim.server.routes import ROUTES
from lowdim.server.service import Service


class Application(FastAPI):
    prefix = ""

    def openapi(self) -> dict[str, Any]:
        return _document(self.prefix)


_document = cache(lambda prefix: openapi.document(ROUTES, prefix))


def build(service: Service) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        await service.background.sweep()
        chores = [asyncio.create_task(service.background.keep_sweeping()), asyncio.create_task(_watch(service))]
        await service.runner.until_warm()
        gc.freeze()  # Otherwise each full collection walks every imported module, for tens of milliseconds.
        gc.set_threshold(5000)
        yield {"service": service}
        await service.background.drain(service.settings.drain_seconds)
        for chore in chores:
            chore.cancel()
        service.close()

    app = Application(
        routes=list(ROUTES),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_route},
    )
    app.prefix = service.settings.root_path
    return RequestMiddleware(app, service.settings, [route for route in ROUTES if route.name in ("transform", "infer")])


async def _no_route(request: Request, error: Any) -> Response:
    if error.status_code != 405:
        return problems.answer(NotFound("There is no such path. GET /docs lists those there are."), request.scope)
    path = request.scope["path"]
    allowed = (
        ", ".join(
            sorted({method for route in ROUTES if re.match(route.path_regex, path) for method in route.methods or ()})
        )
        or "GET"
    )
    response = problems.answer(MethodNotAllowed(f"This path does not take that method. Use {allowed}."), request.scope)
    response.headers["allow"] = allowed
    return response


async def _watch(service: Service) -> None:
    while True:
        service.receiver.end_stalled()
        metrics.running.set(service.runner.running)
        metrics.waiting.set(service.runner.admission.waiting)
        await asyncio.sleep(0.25)
