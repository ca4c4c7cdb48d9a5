"""Routers whose routes are closed unless they declare a permission, and that refuse what they would ignore."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Depends, Request, params
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from lowdim.errors import InvalidOption
from lowdim.options import Options, parse_options
from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.dependencies import Load, Receive
from lowdim.server.exchange import Exchange


@dataclass(frozen=True, eq=False)
class _Permit:
    permission: Permission
    by_query: Mapping[bytes, Permission] | None = None

    async def __call__(self, request: Request) -> None:
        request.scope["route"].admit(Exchange.of(request.scope))


def allow(permission: Permission, by_query: Mapping[bytes, Permission] | None = None) -> params.Depends:
    """Declare who may call a route, among its `dependencies`. It is checked first, before a body is read.

    `by_query` gives the permission that is enough for a request with exactly such a query string.
    """
    dependency: params.Depends = Depends(_Permit(permission, by_query))
    return dependency


class Route(APIRoute):
    """A route that knows its permission, its options and its headers, all from its handler's declaration."""

    def __init__(self, *args: Any, dependencies: Sequence[params.Depends] | None = None, **kwargs: Any) -> None:
        dependencies = list(dependencies or ())
        if not (dependencies and isinstance(dependencies[0].dependency, _Permit)):
            dependencies.insert(0, allow(Permission.NOBODY))
        super().__init__(*args, dependencies=dependencies, **kwargs)
        summary, _, description = self.description.partition("\n")
        self.summary, self.description = summary.rstrip("."), " ".join(description.split())
        dependants = list(_walk(self.dependant))
        permit = next(each.call for each in dependants if isinstance(each.call, _Permit))
        self.permission, self._by_query = permit.permission, permit.by_query
        lesser = " or ".join(f"?{query.decode()}" for query in self._by_query or ())
        self._purpose = f"Unless its whole query is {lesser}, this route" if lesser else "This route"
        self.upload = next((each.call for each in dependants if isinstance(each.call, Receive)), None)
        self.parts = next((each.call.parts for each in dependants if isinstance(each.call, Load)), ())
        self.headers = {field.alias.lower() for each in dependants for field in each.header_params}
        queries = [field.field_info.annotation for each in dependants for field in each.query_params]
        self._query: Any = next(iter(queries), Options)

    def admit(self, exchange: Exchange) -> None:
        """Raise unless the caller has the permission, and everything that it sent would take effect."""
        scope, headers = exchange.scope, exchange.headers
        needed = self._by_query.get(scope["query_string"], self.permission) if self._by_query else self.permission
        exchange.caller = exchange.service.access.identify(needed, headers, scope["http_version"])
        exchange.caller.require(needed, self._purpose if needed is self.permission else "This route")
        if not exchange.caller.allowed:  # Probes and pages are fetched with whatever their tools add.
            return
        is_read = scope["method"] in ("GET", "HEAD")
        for name in ("if-match",) if is_read else ("if-match", "if-none-match"):
            if name in headers and name not in self.headers:
                raise InvalidOption(f"{name.title()} has no effect here. It guards a PUT or DELETE of an alias.")
        if self.upload is None:
            parse_options(self._query, exchange.query, {})  # FastAPI would take the last of two values, in silence.
            if headers.get("content-length", "0") != "0" or "transfer-encoding" in headers:
                raise InvalidOption(f"A {scope['method']} takes no body. Send options in the query string.")


def _walk(dependant: Dependant) -> Iterator[Dependant]:
    yield dependant
    for child in dependant.dependencies:
        yield from _walk(child)


def new_router(tag: str | None, prefix: str = "", error: type[schemas.Shape] = schemas.Problem) -> APIRouter:
    """Make a router of `Route`s. Without a tag, they stay out of OpenAPI."""
    return APIRouter(
        prefix=prefix,
        tags=[tag] if tag else None,
        include_in_schema=tag is not None,
        route_class=Route,
        responses={"default": {"model": error, "description": "An error that says what to send instead."}},
        generate_unique_id_function=lambda route: route.name,
    )
