"""What may be wrapped around a file of any format: gzip, a byte order mark, and a declared charset."""

import codecs
import gzip
import zlib
from collections.abc import Iterator

from lowdim.errors import MalformedBody, TooLarge
from lowdim.io.readers.dialect import decoded
from lowdim.resources import allowance, check_deadline, expect, leave_event_loop, reserve
from lowdim.spool import CHUNK, Blob, spooled


def inflated(blob: Blob) -> Blob:
    """Give the content of a gzip stream, and anything else as it is."""
    if blob.data[:2] != b"\x1f\x8b":
        return blob
    leave_event_loop()
    try:
        return spooled(_inflate(blob, allowance.get().max_body_bytes))
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise MalformedBody("The gzip stream is damaged or cut short. Send it whole, with --data-binary.") from None


def _inflate(blob: Blob, limit: float) -> Iterator[bytes]:
    with blob.open() as packed, gzip.open(packed) as file:
        while chunk := file.read(CHUNK):
            check_deadline()
            if file.tell() > limit:
                raise TooLarge(f"The body unpacks to more than {limit:,.0f} bytes, the limit. Send a smaller table.")
            yield chunk


def without_byte_order_mark(blob: Blob) -> Blob:
    """Give text that begins with a byte order mark as UTF-8 with none, and anything else as it is."""
    start = blob.data[:3]
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _recoded(blob)
    if start == codecs.BOM_UTF8:
        expect(cells=blob.size)
        return spooled(chunk[len(start) :] if at == 0 else chunk for at, chunk in enumerate(blob.chunks()))
    return blob


def as_declared(blob: Blob, charset: str) -> Blob:
    """Give text of a declared charset as UTF-8. Clients declare UTF-8 or ASCII unasked, so those say nothing new."""
    return blob if charset.lower() in ("", "utf-8", "utf8", "us-ascii", "ascii") else _recoded(blob, charset)


def _recoded(blob: Blob, charset: str = "") -> Blob:
    reserve(6 * blob.size)
    expect(cells=10 * blob.size)  # Each encoding is tried, and the text is then encoded again.
    return Blob(decoded(blob.data[:], charset).encode())
