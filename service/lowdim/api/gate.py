"""What every request passes through: its ID, access, problems, timing, metrics and its line in the log.

It is one plain ASGI layer, since each further one would cost a small `transform` a twentieth of its time.
"""

import random
import re
import time
from asyncio import CancelledError
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import ip_address

from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES, GZipMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowdim import log
from lowdim.api import metrics, problems
from lowdim.api.access import Access, foreign_origin
from lowdim.api.routing import Route
from lowdim.errors import Unavailable, as_problem
from lowdim.formats import model_file
from lowdim.formats.writers import ENCODERS
from lowdim.settings import Settings

HUNG_UP = 499
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}
_REQUEST_ID = re.compile(r"[A-Za-z0-9._:=-]{1,128}")
_BINARY = (
    *(ENCODERS[name].media_type for name in ("npy", "arrow", "parquet")),
    model_file.MEDIA_TYPE,
    "application/octet-stream",
)


class Gate:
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
        start, status = time.perf_counter(), HUNG_UP
        headers = scope["by_name"] = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        given = headers.get("x-request-id")
        request_id = given if given and _REQUEST_ID.fullmatch(given) else f"{random.getrandbits(80):020x}"
        if self._prefix and (scope["path"] + "/").startswith(self._prefix + "/"):  # A proxy may strip it, or not.
            scope["path"] = scope["path"].removeprefix(self._prefix) or "/"

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, spent = message["status"], 1000 * (time.perf_counter() - start)
                added = [(b"x-request-id", request_id.encode()), (b"server-timing", b"total;dur=%.2f" % spent)]
                added += [(b"x-model-id", scope["model_id"].encode())] if scope.get("model_id") else []
                message["headers"] = [*message["headers"], *added, (b"x-content-type-options", b"nosniff")]
                scope["answered"] = True
            await send(message)

        try:
            far = "accept-encoding" in headers and (
                "x-forwarded-for" in headers or _is_far(scope["client"] and scope["client"][0])
            )
            await (self._compressed if far else self._by_origin)(scope, receive, send_with_headers)
        finally:
            _record(scope, request_id, status, time.perf_counter() - start)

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
            scope["read_only"] = self._access.check(scope["method"], scope["path"], scope["by_name"])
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


@lru_cache(1024)
def _is_far(client: str | None) -> bool:
    """Compression pays on the way to the internet. On one machine or network it is slower than the wire."""
    try:
        return ip_address(client or "").is_global
    except ValueError:
        return False


def _record(scope: Scope, request_id: str, status: int, seconds: float) -> None:
    method, route = (
        scope["method"] if scope["method"] in _METHODS else "OTHER",
        getattr(scope.get("route"), "path", "none"),
    )
    metrics.observe(method, route, status, seconds)
    asked = {"event": "request", "request_id": request_id, "method": method, "route": route, "status": status}
    log.soon(asked | {"ms": int(1e5 * seconds) / 100, "model_id": scope.get("model_id"), "code": scope.get("problem")})
