"""The formats that are read, and how each is recognised."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from lowdim.errors import InvalidOption, MalformedBody, TooLarge, UnsupportedFormat, shorten
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Expected, Reading
from lowdim.io.readers import arrow, json, npy, text, xlsx
from lowdim.io.readers.dialect import decoded
from lowdim.resources import allowance, check_deadline, expect, leave_event_loop, reserve
from lowdim.spool import CHUNK, Blob, spooled

Reader = Callable[[Any, Reading, Purpose], CellReader]

BY_MAGIC: dict[bytes, Reader] = {
    b"\x93NUMPY": npy.read,
    b"PAR1\x15": arrow.read_parquet,
    arrow.FILE_MAGIC: arrow.read_arrow,
    b"\xff\xff\xff\xff": arrow.read_arrow,
    b"PK\x03\x04": xlsx.read,
}
FORMATS = "JSON, CSV, TSV, xlsx, Parquet, Arrow or npy"

_LAYOUT_OPTIONS = {
    "header": (text.read, xlsx.read),
    "delimiter": (text.read,),
    "sheet": (xlsx.read,),
    "decimal": (text.read, xlsx.read, json.read, arrow.read_arrow, arrow.read_parquet),
}
_MAGIC = re.compile(b"|".join(map(re.escape, BY_MAGIC)))
_JSON_START = re.compile(rb'\s*(\{|\[\s*([\[\]{"0-9-]|null|true|false|$))')
# Windows calls a CSV file vnd.ms-excel, and curl calls anything a form.
_TEXT_TYPE = re.compile(
    r"|text/(?!html|xml).*|application/(.*(csv|gzip)|octet-stream|vnd.ms-excel|x-www-form-urlencoded)"
)
_BINARY_TYPE = re.compile(r".*(npy|parquet|arrow|spreadsheetml).*")


@dataclass(frozen=True)
class Payload:
    """One table, and the reader that it needs."""

    content: Any
    reader: Reader

    def open(self, options: Reading, purpose: Purpose = "features") -> CellReader:
        return self.reader(self.content, options, purpose)

    def open_for(self, options: Reading, expected: Expected, purpose: Purpose = "features") -> CellReader:
        """A first row of numbers is the header if those numbers are the names that a model expects."""
        self.refuse_unused(options)
        if options.header is None and expected.named_by_numbers and self.reader in (text.read, xlsx.read):
            reader = self.open(options.model_copy(update={"header": True}), purpose)
            names = next(reader.blocks()).names or ()
            if 2 * len(set(names) & set(expected.names)) > len(expected.names):
                return reader
        return self.open(options, purpose)

    def refuse_unused(self, options: Reading) -> None:
        for name, readers in _LAYOUT_OPTIONS.items():
            if getattr(options, name) is not None and self.reader not in readers:
                raise InvalidOption(f"The option {name} has no effect on a table of this format. Leave it out.")


def identify(blob: Blob, media_type: str = "") -> Payload:
    """By its first bytes, and only then by what it was declared to be."""
    blob = inflated(blob)
    head = blob.data[:512]
    if magic := _MAGIC.match(head):
        return Payload(blob, BY_MAGIC[magic[0]])
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        reserve(6 * blob.size)
        expect(cells=10 * blob.size)
        blob = Blob(decoded(blob.data[:]).encode())
    elif head.startswith(codecs.BOM_UTF8):
        expect(cells=blob.size)
        blob = spooled(chunk[3 * (not at) :] for at, chunk in enumerate(blob.chunks()))
    head = blob.data[:512]
    if media_type.endswith("json") or (_JSON_START.match(head) and not media_type.endswith(("csv", "values"))):
        return Payload(json.parse(blob), json.read)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise UnsupportedFormat("This is an old .xls workbook, or one with a password. Save it as .xlsx or CSV.")
    if _BINARY_TYPE.fullmatch(media_type):
        raise MalformedBody(f"The body is not the {shorten(media_type)} it is said to be. Send it with --data-binary.")
    if re.search(rb"[\0-\x08\x0e-\x19]", head) or not _TEXT_TYPE.fullmatch(media_type):
        raise UnsupportedFormat(f"The body is of an unknown type, or is text with control bytes in it. Send {FORMATS}.")
    return Payload(blob, text.read)


def inflated(blob: Blob) -> Blob:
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
