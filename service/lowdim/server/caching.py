"""ETags, and the 304 that answers them."""

import hashlib

from starlette.requests import Request
from starlette.responses import Response

from lowdim import __version__


def validators(*causes: object) -> dict[str, str]:
    """Headers for a reply that only these things decide. The tag is weak, since the reply may be compressed."""
    tag = hashlib.blake2b(repr((__version__, causes)).encode(), digest_size=12).hexdigest()
    return {"etag": f'W/"{tag}"', "cache-control": "private, no-cache", "vary": "Accept"}


def not_modified(request: Request, headers: dict[str, str]) -> Response | None:
    known = request.scope["by_name"].get("if-none-match", "")
    return Response(None, 304, headers) if known == "*" or headers["etag"].removeprefix("W/") in known else None
