"""What may be wrapped around a file of any format: compression, a QIIME 2 artifact, a byte order mark, a charset."""

import bz2
import codecs
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, BinaryIO

from isal import igzip, isal_zlib

from lowdim.errors import MalformedBody, TooLarge, UnsupportedFormat
from lowdim.io.readers.dialect import as_utf8
from lowdim.resources import allowance, check_deadline, expect, leave_event_loop, reserve
from lowdim.spool import CHUNK, Blob, spooled

_COMPRESSED = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<xz>\xfd7zXZ\0)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))")
_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {"gzip": igzip.open, "xz": lzma.open, "bzip2": bz2.open}
_FAILURES: tuple[Any, ...] = (OSError, EOFError, zlib.error, isal_zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# An artifact is a zip archive whose members all lie in a folder that is named by its UUID.
_ARTIFACT = re.compile(rb"PK\x03\x04.{26}[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/", re.DOTALL)
_ARTIFACT_DATA = re.compile(r"[^/]+/data/[^/]+\.(biom|tsv|nwk)")
_UNASKED = ("", "utf-8", "utf8", "us-ascii", "ascii")  # Clients declare these for any text.


def inflated(blob: Blob) -> Blob:
    """Give the content of a gzip, xz or bzip2 stream, and anything else as it is."""
    if not (found := _COMPRESSED.match(blob.data[:10])):
        return blob
    leave_event_loop()
    kind = str(found.lastgroup)
    with blob.open() as packed, _OPENERS[kind](packed) as file:
        return spooled(_unpacked(file, f"{kind} stream"))


def undeflated(blob: Blob) -> Blob:
    """Give the content of HTTP's `deflate`, which has no signature. Some clients leave out its zlib header."""
    head = blob.data[:2]
    has_header = len(head) == 2 and head[0] % 16 == 8 and int.from_bytes(head) % 31 == 0
    return spooled(_unpacked(_Deflated(blob, has_header=has_header), "deflate stream"))  # type: ignore[arg-type]


class _Deflated:
    """A deflate stream as a file, which zlib does not offer."""

    def __init__(self, blob: Blob, *, has_header: bool) -> None:
        self._stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
        self._chunks, self._position = iter(blob.chunks()), 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        while not self._stream.eof:
            check_deadline()
            packed = self._stream.unconsumed_tail or next(self._chunks, b"")
            if content := self._stream.decompress(packed, size):
                self._position += len(content)
                return content
            if not packed:
                raise EOFError
        if self._stream.unused_data or next(self._chunks, b""):
            raise zlib.error
        return b""


def _unpacked(file: IO[bytes], kind: str) -> Iterator[bytes]:
    """Read a file that is being unpacked, up to the limit on a body."""
    try:
        while chunk := file.read(CHUNK):
            check_deadline()
            require_within_limit(file.tell())
            yield chunk
    except _FAILURES:
        raise _damaged(kind) from None


def require_within_limit(size: float, limit: float | None = None) -> None:
    """Refuse a body that unpacks to this size, if that is past the limit."""
    if size > (limit := limit or allowance.get().max_body_bytes):
        raise TooLarge(f"The body unpacks to more than {limit:,.0f} bytes, the limit. Send a smaller table.")


def _damaged(kind: str) -> MalformedBody:
    return MalformedBody(f"The {kind} is damaged or cut short. Send it whole, with --data-binary.")


def out_of_artifact(blob: Blob) -> Blob:
    """Give the one data file of a QIIME 2 artifact (.qza), and anything else as it is."""
    if not _ARTIFACT.match(blob.data[:128]):
        return blob
    leave_event_loop()
    try:
        with blob.open() as file, zipfile.ZipFile(file) as archive:
            found = [member for member in archive.infolist() if _ARTIFACT_DATA.fullmatch(member.filename)]
            if any(name.endswith("/data/index.html") for name in archive.namelist()):
                raise UnsupportedFormat("This is a QIIME 2 visualization (.qzv). Send the .qza that it was made from.")
            if len(found) != 1:
                raise UnsupportedFormat(
                    "This QIIME 2 file holds no single table or tree. Send a feature table, a distance matrix, a "
                    "taxonomy or a phylogeny, as `qiime tools peek` names them."
                )
            with archive.open(found[0]) as member:
                return spooled(_unpacked(member, "QIIME 2 artifact"))
    except (zipfile.BadZipFile, RuntimeError, ValueError, OSError):
        raise _damaged("QIIME 2 artifact") from None


def recoded(blob: Blob, charset: str = "") -> Blob:
    """Text that states its encoding, by a byte order mark or else a charset, as UTF-8. Anything else stays as it is."""
    if blob.data[:3] == codecs.BOM_UTF8:  # Only the mark must go, so the file may be larger than memory.
        expect(cells=blob.size)
        return spooled(chunk if at else chunk[3:] for at, chunk in enumerate(blob.chunks()))
    is_marked = blob.data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    if not is_marked and charset.lower() in _UNASKED:
        return blob
    reserve(6 * blob.size)
    expect(cells=10 * blob.size)
    return Blob(as_utf8(blob.data[:], "" if is_marked else charset))
