"""The explorer and the API's documentation, with every file they need. Nothing comes from a CDN."""

import asyncio
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from lowdim.errors import NotFound
from lowdim.server.caching import not_modified, validators
from lowdim.server.routing import Routes
from lowdim.server.service import service_of
from lowdim.server.tasks import describing
from lowdim.server.tasks.call import Call
from lowdim.spool import Blob

route = Routes(None)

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


@route("GET", "/")
async def explorer(request: Request) -> Response:
    if request.scope["raw_path"] == service_of(request).settings.root_path.encode():  # Its links are relative.
        return Response(
            status_code=307, headers={"location": f"{request.scope['raw_path'].decode()}/?{request.url.query}"}
        )
    return await _file(request, "index.html")


@route("GET", "/docs")
async def docs(request: Request) -> Response:
    return await _file(request, "docs.html")


@route("GET", "/static/{name}")
async def static(request: Request) -> Response:
    return await _file(request, request.path_params["name"])


async def _file(request: Request, name: str) -> Response:
    if name == "vega.js":
        if name not in _made:
            _made[name] = await service_of(request).run(describing.vega_bundle, Call(Blob()), request)
        content = _made[name]
    elif name in _files():
        content = await asyncio.to_thread(_files()[name].read_bytes)
    else:
        raise NotFound("There is no such file.")
    headers = validators(name, zlib.crc32(content)) | {"content-security-policy": POLICY}
    return not_modified(request, headers) or Response(content, 200, headers, MEDIA_TYPES[Path(name).suffix])
