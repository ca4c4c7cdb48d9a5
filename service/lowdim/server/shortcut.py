"""The one way around FastAPI: the handlers that put rows through a model are called directly.

FastAPI's routing and its solving of dependencies take longer than all the rest of a small `transform`. These are the
same handlers, behind the same checks; only their arguments are put together by hand.
"""

from starlette.types import ASGIApp, Receive, Scope, Send

from lowdim.server.exchange import Exchange
from lowdim.server.routing import Route


class Shortcut:
    """Serves POST routes whose handlers take `exchange`, a `Fitted` model, an `upload` and headers."""

    def __init__(self, app: ASGIApp, routes: list[Route]) -> None:
        self._app = app
        self._routes = [
            (route, {field.name: field.alias.lower() for field in route.dependant.header_params}) for route in routes
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer the request if it is for one of the routes, or else pass it on."""
        for route, header_names in self._routes if scope.get("method") == "POST" else ():
            if route.upload and (found := route.path_regex.match(scope["path"])):
                scope["route"], exchange = route, Exchange.of(scope)
                route.admit(exchange)
                packed = await exchange.open_model(found["model"], route.parts)
                upload = await route.upload.upload(exchange)
                headers = {parameter: exchange.headers.get(name) for parameter, name in header_names.items()}
                response = await route.endpoint(exchange, packed, upload, **headers)
                return await response(scope, receive, send)  # type: ignore[no-any-return]
        return await self._app(scope, receive, send)
