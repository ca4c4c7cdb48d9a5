"""ETags, and the 304 that answers them."""

import hashlib

from starlette.responses import Response

from lowdim import __version__


def validators(*causes: object) -> dict[str, str]:
    """Give the headers of a reply that only these things decide. Its tag is weak, since it may be compressed."""
    tag = hashlib.blake2b(repr((__version__, causes)).encode(), digest_size=12).hexdigest()
    return {"etag": f'W/"{tag}"', "cache-control": "private, no-cache", "vary": "Accept"}


def not_modified(if_none_match: str | None, headers: dict[str, str]) -> Response | None:
    """Give a 304 if the caller has the reply with these headers already."""
    known = if_none_match or ""
    return Response(None, 304, headers) if known == "*" or headers["etag"].removeprefix("W/") in known else None
