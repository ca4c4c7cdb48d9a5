"""Routes that take the raw request, and say separately what it holds. FastAPI then never parses a matrix."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lowdim.errors import InvalidOption
from lowdim.options import Options, parse_options
from lowdim.server import problems
from lowdim.server.failures import as_problem
from lowdim.server.schemas import AliasTarget

Endpoint = Callable[[Request], Awaitable[Response]]


@dataclass(frozen=True)
class Contract:
    """What OpenAPI says of a route. A reply or body is a schema's class, or a map of media types to those."""

    tag: str
    replies: dict[int, Any]
    options: type[Options] | None = None
    body: Any = None
    takes_table: bool = False
    example: Any = None
    headers: tuple[str, ...] = ()


class Route(APIRoute):
    def __init__(self, method: str, path: str, endpoint: Endpoint, contract: Contract | None) -> None:
        summary, _, description = (endpoint.__doc__ or "").partition("\n")
        super().__init__(
            path, endpoint, methods=[method], summary=summary.rstrip("."), include_in_schema=bool(contract)
        )
        self.contract, self.description, self.operation_id = contract, " ".join(description.split()), endpoint.__name__
        self.app = self._answer  # There are no dependencies to solve, and not solving them saves a third of the time.

    def _refuse_unused(self, scope: Scope, contract: Contract) -> None:
        """Refuse what this route would otherwise ignore."""
        headers, is_get = scope["by_name"], scope["method"] == "GET"
        for name in ("If-Match",) if is_get else ("If-Match", "If-None-Match"):
            if name.lower() in headers and name not in contract.headers:
                raise InvalidOption(f"{name} has no effect here. It guards a PUT or DELETE of /v1/aliases/{{alias}}.")
        if scope["query_string"] and not (
            contract.options or contract.body is AliasTarget or contract.tag == "Operating"
        ):
            parse_options(Options, parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True), {})
        if scope["method"] in ("GET", "DELETE") and (
            headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        ):
            raise InvalidOption(f"A {scope['method']} takes no body. Send options in the query string.")

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if self.contract:
                self._refuse_unused(scope, self.contract)
            response = await self.endpoint(Request(scope, receive))
        except ClientDisconnect:
            return
        except Exception as error:
            response = problems.answer(as_problem(error), scope)
        await response(scope, receive, send)


@dataclass(frozen=True)
class Routes:
    tag: str | None
    """None keeps the routes out of OpenAPI."""
    routes: list[Route] = field(default_factory=list)

    def __call__(self, method: str, path: str, replies: Any = None, **contract: Any) -> Callable[[Endpoint], Endpoint]:
        """`replies` is by status, or is what a 200 holds."""
        by_status = replies if isinstance(replies, dict) and isinstance(next(iter(replies)), int) else {200: replies}

        def register(endpoint: Endpoint) -> Endpoint:
            self.routes.append(
                Route(method, path, endpoint, Contract(self.tag, by_status, **contract) if self.tag else None)
            )
            return endpoint

        return register
