"""Limits on what a connection may hold: uvicorn has none on headers, on unread replies, or on their count."""

import asyncio
import time
from typing import Any, ClassVar

from typing_extensions import override
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from lowdim.errors import Error, HeadersTooLarge, UploadTimeout
from lowdim.server import log, problems
from lowdim.server.process import most_connections
from lowdim.server.protocol import DecliningUpgrades
from lowdim.server.settings import Settings

HEAD_BYTES, HEAD_FIELDS = 2**16 - 1, 200  # The parser takes no longer address than this.
PIPELINED = 1000
UNSENT_BYTES = 2**28


class Connection(DecliningUpgrades):
    """It looks at itself a few times in each timeout, so that a request pays for no timer."""

    _backed_up: ClassVar[dict["Connection", None]] = {}
    """Those whose callers read more slowly than we write, the longest waiting first."""

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._settings: Settings = self.app_state["settings"]
        self._n_head_bytes = self._n_drains = 0
        self._seen: object = None
        self._look()
        if len(self.connections) > most_connections():
            idle = (each for each in self.connections if isinstance(each, Connection) and each._is_between_requests())
            min(idle, key=lambda each: each._since)._drop("too_many_connections")

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._backed_up.pop(self, None)
        super().connection_lost(exc)

    @override
    def data_received(self, data: bytes) -> None:
        self._n_head_bytes += len(data)  # Until it proves to be a body. So trailers count too.
        super().data_received(data)
        if self._n_head_bytes > HEAD_BYTES or len(self.headers or ()) > HEAD_FIELDS:
            self._refuse_head()

    @override
    def on_headers_complete(self) -> None:
        if self._has_large_head():
            self._refuse_head()
        elif len(self.pipeline) >= PIPELINED:
            self._drop("too_many_pipelined")
        else:
            self._n_head_bytes = 0
            return super().on_headers_complete()
        raise ConnectionAbortedError  # It stops the parser.

    @override
    def on_body(self, body: bytes) -> None:
        self._n_head_bytes = 0
        if len(body) <= HIGH_WATER_LIMIT or self.cycle.body or self.cycle.response_complete:
            return super().on_body(body)
        self.cycle.body = body  # type: ignore[assignment]  # uvicorn would copy it twice.
        return super().on_body(b"")

    @override
    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    @override
    def pause_writing(self) -> None:
        super().pause_writing()
        self._backed_up[self] = None
        while sum(each.transport.get_write_buffer_size() for each in self._backed_up) > UNSENT_BYTES:
            if (slowest := next(iter(self._backed_up))) is self:
                break
            slowest._drop("reply_unread")

    @override
    def resume_writing(self) -> None:
        super().resume_writing()
        self._backed_up.pop(self, None)
        self._n_drains += 1

    def _has_large_head(self) -> bool:
        if len(self.headers) > HEAD_FIELDS:
            return True
        sizes = (len(name) + len(value) + 4 for name, value in self.headers)
        return self._n_head_bytes > HEAD_BYTES and len(self.url) + sum(sizes) > HEAD_BYTES

    def _is_between_requests(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _look(self) -> None:
        """End the connection if it has stood still for too long, with a reply unread or a request not begun."""
        for_head, for_reply = self._settings.upload_timeout_seconds, self._settings.reply_timeout_seconds
        self._timer: asyncio.TimerHandle = self.loop.call_later(min(for_head, for_reply) / 4, self._look)
        unsent = self.transport.get_write_buffer_size()
        awaits_head = self._is_between_requests() and self.timeout_keep_alive_task is None
        state: Any = (unsent, self._n_drains) if unsent else (self.cycle, awaits_head)
        if state != self._seen:
            self._seen, self._since = state, time.monotonic()
        elif unsent and time.monotonic() - self._since >= for_reply:
            self._drop("reply_unread")
        elif not unsent and awaits_head and time.monotonic() - self._since >= for_head:
            self._refuse(UploadTimeout(f"The headers took over {for_head:g} seconds. Send the request again."))

    def _refuse_head(self) -> None:
        detail = f"The address and headers are over the limit of {HEAD_BYTES:,} bytes or {HEAD_FIELDS} fields. "
        self._refuse(HeadersTooLarge(detail + "Send long lists of options in the body."))

    def _refuse(self, problem: Error) -> None:
        """Close, with a reply if a request has begun and no other is being answered."""
        if self.transport.is_closing():
            return
        if self._is_between_requests() and self.scope is not getattr(self.cycle, "scope", None):
            reply = problems.response(problem, "")
            reply.headers["connection"] = "close"
            fields = b"".join(b"%b: %b\r\n" % field for field in reply.raw_headers)
            self.transport.write(STATUS_LINE[reply.status_code] + fields + b"\r\n" + reply.body)
            log.event("connection_closed", level="warning", code=problem.code)
        self.transport.close()

    def _drop(self, code: str) -> None:
        log.event("connection_closed", level="warning", code=code)
        self._backed_up.pop(self, None)
        self.connections.discard(self)
        self.transport.abort()
