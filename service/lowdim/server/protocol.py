"""uvicorn's HTTP/1.1 protocol, mended so that a request which offers an upgrade keeps its body.

Java's HttpClient and `curl --http2` offer `Upgrade: h2c` with every plain request. httptools then ends the request at
its headers, and uvicorn passes it on as if it had no body.
"""

import httptools
from typing_extensions import override
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class DecliningUpgrades(HttpToolsProtocol):
    """Parses such a request again without its offer, which a server is free to ignore."""

    @override
    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_offer() + data[upgrade.args[0] :] if self._offers_upgrade() else b""
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn sets its own.
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
        return None

    @override
    def on_headers_complete(self) -> None:
        if not self._offers_upgrade():
            super().on_headers_complete()

    @override
    def on_message_complete(self) -> None:
        if not self._offers_upgrade():
            super().on_message_complete()

    def _offers_upgrade(self) -> bool:
        """The parser also calls CONNECT an upgrade, and that has no offer to take away."""
        return self.parser.should_upgrade() and self.parser.get_method() != b"CONNECT"

    def _without_offer(self) -> bytes:
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        fields = [b"%b: %b" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([start, *fields, b"", b""])
