"""Bodies in and out, without holding a large one in memory or waiting for the disk on the event loop."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from lowdim.errors import Overloaded, TooLarge, UploadTimeout
from lowdim.io.writers import dumps
from lowdim.server.settings import Settings
from lowdim.spool import IN_MEMORY, Blob, Spool, disk

WRITE_SIZE = 2**21
UNFINISHED_BYTES = 2**26  # What all unfinished bodies may hold in memory. Past it, each piece goes straight to disk.


class Receiver:
    """Takes in bodies, within the limits on their size, on silence, and on the memory and disk of them all."""

    def __init__(self, settings: Settings, require_room: Callable[[str], None]) -> None:
        self._limit, self._patience = settings.max_body_bytes, settings.upload_timeout_seconds
        self._require_room, self._held = require_room, 0
        self._unfinished, self._is_shared = Counter[str](), len({key.space for key in settings.all_keys}) > 1
        self._waiting: dict[asyncio.Task[Any] | None, float] = {}

    async def body(self, receive: Receive, declared: int, space: str) -> Blob:
        """Receive a whole body, into a file if it is large. `declared` is its Content-Length, or 0."""
        self._require_within(declared)
        if declared > IN_MEMORY:
            self._require_room(space)
            await asyncio.to_thread(disk.require, declared, declared)
        piece, more = await self._next(receive)
        self._require_within(len(piece))
        if not more:
            return Blob(piece)
        spool, pieces = Spool(in_memory=0), [piece]
        del piece
        try:
            return await self._rest(receive, spool, pieces, WRITE_SIZE if declared > IN_MEMORY else IN_MEMORY, space)
        except BaseException:
            spool.abandon()
            raise

    async def _rest(self, receive: Receive, spool: Spool, pieces: list[bytes], batch_size: int, space: str) -> Blob:
        """Receive the rest. Once it goes to a file, a thread writes each batch while the next one comes in."""
        size, written, more = len(pieces[0]), 0, True
        writing: asyncio.Future[None] | None = None
        self._count(space, size)
        try:
            while True:
                self._require_share(space, size)
                is_crowded = self._held > UNFINISHED_BYTES
                if size - written > batch_size or (is_crowded if more else writing):
                    await (writing or asyncio.sleep(0))
                    writing, written, batch_size = self._write(spool, pieces, size - written), size, WRITE_SIZE
                    if is_crowded:  # Reading ahead would hold twice as much for each connection.
                        await asyncio.shield(writing)
                if not more:
                    break
                piece, more = await self._next(receive)
                self._require_within(size + len(piece))
                size += self._count(space, len(piece))
                pieces.append(piece)
                del piece
        finally:
            self._held -= size - written
            self._unfinished[space] -= size
            if writing:
                await writing
        return spool.finish() if writing else Blob(b"".join(pieces))

    def _count(self, space: str, size: int) -> int:
        self._held += size
        self._unfinished[space] += size
        return size

    def _require_share(self, space: str, size: int) -> None:
        """Where there are other spaces, one's unfinished bodies leave them half of the disk. A lone body may go on."""
        if self._is_shared and self._unfinished[space] > max(size, disk.n_bytes / 2):
            raise Overloaded("This space's uploads fill its share of the temporary disk. Send fewer at a time.")

    def _write(self, spool: Spool, pieces: list[bytes], size: int) -> asyncio.Future[None]:
        """Take the pieces away, and begin to write them. They count as held until that is done."""

        def write() -> None:
            while batch:
                spool.write(batch.pop())

        def release(_: object) -> None:
            self._held -= size

        batch, pieces[:] = pieces[::-1], []
        writing = asyncio.get_running_loop().run_in_executor(None, write)
        writing.add_done_callback(release)
        return writing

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
    return _Streamed(body, status, {**(headers or {}), **length}, media_type)


def respond_json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Give a response of JSON, with every digit."""
    return Response(dumps(value), status, headers, "application/json")


class _Streamed(StreamingResponse):
    """Removes its files however it ends: a caller that hangs up leaves the generator unfinished."""

    def __init__(self, body: Sequence[Blob], status: int, headers: Mapping[str, str], media_type: str) -> None:
        super().__init__(_chunks(body), status, headers, media_type)
        self._blobs = body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            for blob in self._blobs:
                blob.close()


async def _chunks(body: Sequence[Blob]) -> AsyncIterator[bytes]:
    for blob in body:
        chunks = blob.chunks()
        while chunk := await asyncio.to_thread(next, chunks, b""):
            yield chunk
