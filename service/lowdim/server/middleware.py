"""What every request passes through: its ID, CORS, compression, timing, metrics and its line in the log.

It is one plain ASGI layer, since each further one would cost a small `transform` a twentieth of its time.
"""

import random
import re
import time
from asyncio import CancelledError
from collections.abc import Awaitable
from functools import lru_cache
from ipaddress import ip_address

from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES, GZipMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowdim.errors import Unavailable
from lowdim.io.writers import ENCODERS
from lowdim.server import log, metrics, problems
from lowdim.server.auth import foreign_origin
from lowdim.server.exchange import Exchange
from lowdim.server.failures import as_problem
from lowdim.server.headers import joined, trace_id
from lowdim.server.service import Service

HUNG_UP = 499
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}
_REQUEST_ID = re.compile(r"[A-Za-z0-9._:=-]{1,128}")
_BINARY = (
    *(ENCODERS[name].media_type for name in ("npy", "arrow", "arrows", "parquet")),
    "application/octet-stream",
)


class RequestMiddleware:
    """Begins each request's `Exchange`, and sees to it that the request is answered and recorded."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service, self._prefix = app, service, service.settings.root_path
        self._with_cors = service.access.with_cors(self._guarded)
        excluded = (*DEFAULT_EXCLUDED_CONTENT_TYPES, *_BINARY)
        self._compressed = GZipMiddleware(self._by_origin, 2048, compresslevel=1, exclude_content_types=excluded)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request, and record it."""
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, refusal = _decoded(scope), None
        if len(headers) < len(scope["headers"]):
            scope["headers"], refusal = joined(scope["headers"])
            headers = _decoded(scope)
        if self._prefix and (scope["path"] + "/").startswith(self._prefix + "/"):  # A proxy may strip it, or not.
            scope["path"] = scope["path"].removeprefix(self._prefix) or "/"
        exchange = scope["state"]["exchange"] = Exchange(self._service, scope, receive, headers)
        recorder = _Recorder(exchange, send)
        try:
            if refusal:
                await response_to(refusal, exchange)(scope, receive, recorder.send)
            elif "accept-encoding" in headers and ("x-forwarded-for" in headers or _is_far(scope["client"])):
                await self._compressed(scope, receive, recorder.send)
            else:
                await (self._by_origin if "origin" in headers else self._guarded)(scope, receive, recorder.send)
        finally:
            recorder.record()
            exchange.body.close()
            del scope["state"]["exchange"]  # The two refer to each other, and would wait for the collector.

    async def _by_origin(self, scope: Scope, receive: Receive, send: Send) -> None:
        origin = Exchange.of(scope).headers.get("origin")
        if origin is not None and self._service.access.admits_origin(origin):
            await self._with_cors(scope, receive, send)
        else:
            await self._guarded(scope, receive, send)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = Exchange.of(scope)
        try:
            if scope["method"] == "OPTIONS" and "access-control-request-method" in exchange.headers:
                raise foreign_origin()
            await self._app(scope, receive, send)
        except (Exception, CancelledError) as error:
            if exchange.status is None:
                await response_to(error, exchange)(scope, receive, send)


def _decoded(scope: Scope) -> dict[str, str]:
    return {name.decode("latin-1"): text.decode("latin-1") for name, text in scope["headers"]}


def response_to(error: BaseException, exchange: Exchange) -> Response:
    """Give the response to any failure of a request."""
    if isinstance(error, ClientDisconnect):
        return Response(status_code=HUNG_UP)
    if isinstance(error, CancelledError):  # uvicorn cancels what outlasts the drain.
        error = Unavailable("The server is stopping. Send the request again.")
    problem = exchange.as_told(as_problem(error))
    exchange.problem_code = problem.code
    return problems.response(problem, exchange.scope["path"])


class _Recorder:
    """Adds the headers that every reply has, and then counts and logs the request."""

    __slots__ = ("_exchange", "_id", "_send", "_start")

    def __init__(self, exchange: Exchange, send: Send) -> None:
        self._exchange, self._send, self._start = exchange, send, time.perf_counter()
        given = exchange.headers.get("x-request-id")
        self._id = given if given and _REQUEST_ID.fullmatch(given) else random.randbytes(10).hex()

    def send(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            exchange = self._exchange
            exchange.status = message["status"]
            timing = b"total;dur=%.2f" % (1000 * (time.perf_counter() - self._start))
            message["headers"] = [*message["headers"], (b"x-request-id", self._id.encode()), (b"server-timing", timing)]
            if exchange.model_id:
                message["headers"].append((b"x-model-id", exchange.model_id.encode()))
            if exchange.scope["method"] != "POST":  # What a page can load by its address.
                message["headers"].append((b"x-content-type-options", b"nosniff"))
        return self._send(message)

    def record(self) -> None:
        exchange, seconds = self._exchange, time.perf_counter() - self._start
        method = exchange.scope["method"] if exchange.scope["method"] in _METHODS else "OTHER"
        route, status = getattr(exchange.scope.get("route"), "path", "none"), exchange.status or HUNG_UP
        metrics.observe(method, route, status, seconds)
        traceparent = exchange.headers.get("traceparent")
        log.event(
            "request",
            "info" if status < 400 else "warning" if status < 500 else "error",
            request_id=self._id,
            trace_id=traceparent and trace_id(traceparent),
            key=exchange.caller.name,
            space=exchange.caller.space if exchange.caller.allowed else None,
            method=method,
            route=route,
            status=status,
            ms=int(1e5 * seconds) / 100,
            model_id=exchange.model_id,
            code=exchange.problem_code,
        )


def _is_far(client: tuple[str, int] | None) -> bool:
    """Tell whether compression pays: it does on the way to the internet, and not on one machine or network."""
    return client is not None and _is_public(client[0])


@lru_cache(1024)
def _is_public(address: str) -> bool:
    return ip_address(address).is_global
