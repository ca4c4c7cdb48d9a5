"""Bodies in and out, without holding a large one in memory or waiting for the disk on the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from lowdim.errors import TooLarge, UploadTimeout
from lowdim.formats.writers import dumps
from lowdim.settings import Settings
from lowdim.spool import IN_MEMORY, Blob, Spool

WRITE_SIZE = 2**21


async def receive_body(request: Request, settings: Settings, require_room: Callable[[], None]) -> Blob:
    declared = int(request.scope["by_name"].get("content-length", 0))
    _require_within(declared, settings)
    if declared > IN_MEMORY:
        require_room()
    pieces: list[bytes] = []
    size, flushed, more = 0, 0, True
    spool: Spool | None = None
    writing: asyncio.Future[None] | None = None
    try:
        while more:
            piece, more = await _next_piece(request, settings)
            pieces.append(piece)
            _require_within(size := size + len(piece), settings)
            if max(size, declared) > IN_MEMORY and (size - flushed >= WRITE_SIZE or not more):
                spool = spool or Spool(in_memory=0)
                if writing:
                    await writing
                writing = asyncio.get_running_loop().run_in_executor(None, spool.writelines, pieces)
                pieces, flushed = [], size
    finally:
        if writing:
            await writing
    return spool.finish() if spool else Blob(b"".join(pieces))


async def _next_piece(request: Request, settings: Settings) -> tuple[bytes, bool]:
    try:
        async with asyncio.timeout(settings.upload_timeout_seconds):
            message = await request.receive()
    except TimeoutError:
        raise UploadTimeout(
            f"No data came for {settings.upload_timeout_seconds:g} seconds. Send the body again."
        ) from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)


def _require_within(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        raise TooLarge(
            f"The body is over the limit of {settings.max_body_bytes:,} bytes. "
            "Send it as npy or Parquet, in parts to an updatable model, or from a source."
        )


def respond(
    body: Sequence[Blob],
    media_type: str = "application/json",
    headers: Mapping[str, str] | None = None,
    status: int = 200,
) -> Response:
    if len(held := [blob.content for blob in body if isinstance(blob.content, bytes)]) == len(body):
        return Response(b"".join(held), status, headers, media_type)
    length = {"content-length": str(sum(blob.size for blob in body))}
    return StreamingResponse(_chunks(body), status, {**(headers or {}), **length}, media_type)


def respond_json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(value), status, headers, "application/json")


async def _chunks(body: Sequence[Blob]) -> AsyncIterator[bytes]:
    for blob in body:
        chunks = blob.chunks(WRITE_SIZE)
        while chunk := await asyncio.to_thread(next, chunks, b""):
            yield chunk
