"""The explorer and the API's documentation, with every file they need. Nothing comes from a CDN."""

import asyncio
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fastapi import Request, Response

from lowdim.errors import NotFound
from lowdim.plots.render import browser_bundle
from lowdim.server.auth import Permission
from lowdim.server.bodies import respond_json
from lowdim.server.caching import not_modified, validators
from lowdim.server.dependencies import Current
from lowdim.server.exchange import Exchange
from lowdim.server.routing import allow, new_router

router = new_router(None)

MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_made: dict[str, bytes] = {}


@cache
def _files() -> dict[str, Path]:
    swagger = find_spec("fastapi_swagger")
    folders = Path((swagger and swagger.origin) or "").with_name("resources"), Path(__file__).parents[1] / "web"
    return {file.name: file for folder in folders for file in folder.iterdir() if file.suffix in MEDIA_TYPES}


@router.get("/", dependencies=[allow(Permission.PUBLIC)])
async def explorer(exchange: Current, request: Request) -> Response:
    """Get the explorer. Its links are relative, so behind a prefix its address must end in a slash."""
    prefix = exchange.service.settings.root_path
    if request.scope["raw_path"] == prefix.encode():
        return Response(status_code=307, headers={"location": f"{prefix}/?{request.url.query}"})
    return await _file(exchange, "index.html")


@router.get("/docs", dependencies=[allow(Permission.PUBLIC)])
async def docs(exchange: Current) -> Response:
    """Get the page that shows the OpenAPI document."""
    return await _file(exchange, "docs.html")


@router.get("/openapi.json", dependencies=[allow(Permission.PUBLIC)])
async def openapi(request: Request) -> Response:
    """Get the OpenAPI document."""
    return respond_json(request.app.openapi())


@router.get("/static/{name}", dependencies=[allow(Permission.PUBLIC)])
async def static(exchange: Current, name: str) -> Response:
    """Get a script, a style sheet or an icon."""
    return await _file(exchange, name)


async def _file(exchange: Exchange, name: str) -> Response:
    if name == "vega.js":
        if name not in _made:
            _made[name] = await exchange.run(browser_bundle)
        content = _made[name]
    elif name in _files():
        content = await asyncio.to_thread(_files()[name].read_bytes)
    else:
        raise NotFound("There is no such file.")
    headers = validators(name, zlib.crc32(content)) | {"content-security-policy": POLICY}
    return not_modified(exchange.headers.get("if-none-match"), headers) or Response(
        content, 200, headers, MEDIA_TYPES[Path(name).suffix]
    )
