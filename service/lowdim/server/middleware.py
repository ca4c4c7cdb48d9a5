"""What every request passes through: its ID, access, problems, timing, metrics and its line in the log.

It is one plain ASGI layer, since each further one would cost a small `transform` a twentieth of its time.
"""

import random
import re
import time
from asyncio import CancelledError
from collections.abc import Awaitable, Sequence
from functools import lru_cache
from ipaddress import ip_address

from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES, GZipMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowdim.errors import Unavailable
from lowdim.io.writers import ENCODERS
from lowdim.server import log, metrics, problems
from lowdim.server.auth import Access, foreign_origin
from lowdim.server.failures import as_problem
from lowdim.server.routing import Route
from lowdim.server.settings import Settings

HUNG_UP = 499
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}
_REQUEST_ID = re.compile(r"[A-Za-z0-9._:=-]{1,128}")
_BINARY = (
    *(ENCODERS[name].media_type for name in ("npy", "arrow", "parquet")),
    "application/octet-stream",
)


class RequestMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings, busiest: Sequence[Route]) -> None:
        """The `busiest` routes are called directly: FastAPI's own layers have nothing to do for them."""
        self._busiest = busiest
        self._app, self._access, self._prefix = app, Access(settings), settings.root_path
        self._with_cors = self._access.with_cors(self._guarded)
        excluded = (*DEFAULT_EXCLUDED_CONTENT_TYPES, *_BINARY)
        self._compressed = GZipMiddleware(self._by_origin, 2048, compresslevel=1, exclude_content_types=excluded)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = scope["by_name"] = {name.decode("latin-1"): text.decode("latin-1") for name, text in scope["headers"]}
        if self._prefix and (scope["path"] + "/").startswith(self._prefix + "/"):  # A proxy may strip it, or not.
            scope["path"] = scope["path"].removeprefix(self._prefix) or "/"
        exchange = _Exchange(scope, send)
        try:
            if "accept-encoding" in headers and ("x-forwarded-for" in headers or _is_far(scope["client"])):
                await self._compressed(scope, receive, exchange.send)
            else:
                await (self._by_origin if "origin" in headers else self._guarded)(scope, receive, exchange.send)
        finally:
            exchange.record()

    async def _by_origin(self, scope: Scope, receive: Receive, send: Send) -> None:
        origin = scope["by_name"].get("origin")
        if origin is not None and self._access.admits_origin(origin):
            await self._with_cors(scope, receive, send)
        else:
            await self._guarded(scope, receive, send)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["method"] == "OPTIONS" and "access-control-request-method" in scope["by_name"]:
                raise foreign_origin()
            scope["read_only"] = self._access.check(
                scope["method"], scope["path"], scope["by_name"], scope["http_version"]
            )
            await self._destination(scope)(scope, receive, send)
        except (Exception, CancelledError) as error:  # uvicorn cancels what outlasts the drain.
            problem = (
                Unavailable("The server is stopping. Send the request again.")
                if isinstance(error, CancelledError)
                else as_problem(error)
            )
            if not scope.get("answered"):
                await problems.answer(problem, scope)(scope, receive, send)

    def _destination(self, scope: Scope) -> ASGIApp:
        for route in self._busiest:
            if scope["method"] in (route.methods or ()) and (found := route.path_regex.match(scope["path"])):
                scope["route"], scope["path_params"] = route, found.groupdict()
                return route.app
        return self._app


class _Exchange:
    """One request's ID, time and status."""

    __slots__ = ("_id", "_scope", "_send", "_start", "_status")

    def __init__(self, scope: Scope, send: Send) -> None:
        self._scope, self._send, self._start, self._status = scope, send, time.perf_counter(), HUNG_UP
        given = scope["by_name"].get("x-request-id")
        self._id = given if given and _REQUEST_ID.fullmatch(given) else random.randbytes(10).hex()

    def send(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            self._status, self._scope["answered"] = message["status"], True
            timing = b"total;dur=%.2f" % (1000 * (time.perf_counter() - self._start))
            message["headers"] = [*message["headers"], (b"x-request-id", self._id.encode()), (b"server-timing", timing)]
            if model_id := self._scope.get("model_id"):
                message["headers"].append((b"x-model-id", model_id.encode()))
            if self._scope["method"] != "POST":  # What a page can load by its address.
                message["headers"].append((b"x-content-type-options", b"nosniff"))
        return self._send(message)

    def record(self) -> None:
        scope, seconds = self._scope, time.perf_counter() - self._start
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        route = getattr(scope.get("route"), "path", "none")
        metrics.observe(method, route, self._status, seconds)
        log.soon(
            "request",
            request_id=self._id,
            method=method,
            route=route,
            status=self._status,
            ms=int(1e5 * seconds) / 100,
            model_id=scope.get("model_id"),
            code=scope.get("problem"),
        )


def _is_far(client: tuple[str, int] | None) -> bool:
    """Compression pays on the way to the internet. On one machine or network it is slower than the wire."""
    return client is not None and _is_public(client[0])


@lru_cache(1024)
def _is_public(address: str) -> bool:
    return ip_address(address).is_global
