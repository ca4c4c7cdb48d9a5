"""Bodies in and out, without holding a large one in memory or waiting for the disk on the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive

from lowdim.errors import TooLarge, UploadTimeout
from lowdim.io.writers import dumps
from lowdim.server.settings import Settings
from lowdim.spool import IN_MEMORY, Blob, Spool

WRITE_SIZE = 2**21


class Receiver:
    """Takes in bodies, within the limits on their size and on silence."""

    def __init__(self, settings: Settings, require_room: Callable[[], None]) -> None:
        self._limit, self._patience = settings.max_body_bytes, settings.upload_timeout_seconds
        self._require_room = require_room
        self._waiting: dict[asyncio.Task[Any] | None, float] = {}

    async def body(self, receive: Receive, declared: int) -> Blob:
        """Receive a whole body, into a file if it is large. `declared` is its Content-Length, or 0."""
        self._require_within(declared)
        if declared > IN_MEMORY:
            self._require_room()
        pieces, size, more = [], 0, True
        while more and size <= (IN_MEMORY if declared <= IN_MEMORY else 0):
            piece, more = await self._next(receive)
            pieces.append(piece)
            self._require_within(size := size + len(piece))
        return await self._spooled(receive, pieces, size) if more else Blob(b"".join(pieces))

    async def _spooled(self, receive: Receive, pieces: list[bytes], size: int) -> Blob:
        """Receive the rest into a file. A thread writes each batch while the next one comes in."""
        spool, written, more = Spool(in_memory=0), 0, True
        writing: asyncio.Future[None] | None = None
        try:
            while more:
                piece, more = await self._next(receive)
                pieces.append(piece)
                self._require_within(size := size + len(piece))
                if size - written >= WRITE_SIZE or not more:
                    await (writing or asyncio.sleep(0))
                    writing = asyncio.get_running_loop().run_in_executor(None, spool.write_all, pieces)
                    pieces, written = [], size
        finally:
            await (writing or asyncio.sleep(0))
        return spool.finish()

    async def _next(self, receive: Receive) -> tuple[bytes, bool]:
        self._waiting[task := asyncio.current_task()] = time.monotonic()
        try:
            message = await receive()
        except asyncio.CancelledError:
            if task is None or task in self._waiting or task.uncancel():
                raise
            raise UploadTimeout(f"No data came for {self._patience:g} seconds. Send the body again.") from None
        finally:
            self._waiting.pop(task, None)
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        return message.get("body", b""), message.get("more_body", False)

    def end_stalled(self) -> None:
        """End uploads that have fallen silent. A timer for each read would cost a small request a tenth of its time."""
        for task, since in list(self._waiting.items()):
            if task and time.monotonic() - since > self._patience:
                del self._waiting[task]
                task.cancel()

    def _require_within(self, size: int) -> None:
        if size > self._limit:
            raise TooLarge(
                f"The body is over the limit of {self._limit:,} bytes. "
                "Send it as npy or Parquet, in parts to an updatable model, or from a source."
            )


def respond(
    body: Sequence[Blob],
    media_type: str = "application/json",
    headers: Mapping[str, str] | None = None,
    status: int = 200,
) -> Response:
    """Give a response of these pieces, streamed if any is a file."""
    held = [blob.content for blob in body if isinstance(blob.content, bytes)]
    if len(held) == len(body):
        return Response(b"".join(held), status, headers or None, media_type)
    length = {"content-length": str(sum(blob.size for blob in body))}
    return StreamingResponse(_chunks(body), status, {**(headers or {}), **length}, media_type)


def respond_json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Give a response of JSON, with every digit."""
    return Response(dumps(value), status, headers, "application/json")


async def _chunks(body: Sequence[Blob]) -> AsyncIterator[bytes]:
    try:
        for blob in body:
            chunks = blob.chunks(WRITE_SIZE)
            while chunk := await asyncio.to_thread(next, chunks, b""):
                yield chunk
    finally:
        for blob in body:
            blob.close()
