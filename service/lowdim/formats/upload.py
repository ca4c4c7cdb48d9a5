"""A request's body taken apart: its table, its metadata and its options, with the numbers still unread."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from lowdim.budget import allowance, claim, claim_worker
from lowdim.errors import InvalidOption, InvalidTable, MalformedBody, TooLarge, UnsupportedFormat, quoted, shorten
from lowdim.formats import arrow, json, multipart, npy, text, xlsx
from lowdim.formats.dialect import decoded
from lowdim.formats.grid import Purpose, Sheet
from lowdim.formats.json_text import bare_rows
from lowdim.models.features import Expected
from lowdim.models.options import Reading
from lowdim.spool import CHUNK, Blob, spooled
from lowdim.table import Table, numbered

Reader = Callable[[Any, Reading, Purpose], Sheet]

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
_MAY_BE_JSON = ("application/json", "", "application/x-www-form-urlencoded")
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

    def open(self, options: Reading, purpose: Purpose = "features") -> Sheet:
        return self.reader(self.content, options, purpose)


@dataclass(frozen=True)
class Upload:
    data: Payload | None = None
    metadata: Payload | None = None
    fields: list[tuple[str, str]] = field(default_factory=list)
    document: dict[str, Any] = field(default_factory=dict)

    def open_for(self, options: Reading, expected: Expected, purpose: Purpose = "features") -> Sheet:
        """A first row of numbers is the header if those numbers are the names that a model expects."""
        if (
            options.header is None
            and expected.named_by_numbers
            and self.data
            and self.data.reader in (text.read, xlsx.read)
        ):
            sheet = self.open(options.model_copy(update={"header": True}), purpose)
            names = next(sheet.blocks()).names or ()
            if 2 * len(set(names) & set(expected.names)) > len(expected.names):
                return sheet
        return self.open(options, purpose)

    def open(self, options: Reading, purpose: Purpose = "features") -> Sheet:
        if self.data is None:
            raise InvalidTable(f"The request has no table. {json.SHAPES} Or send a file, with --data-binary @file.")
        for name, readers in _LAYOUT_OPTIONS.items():
            if getattr(options, name) is not None and self.data.reader not in readers:
                raise InvalidOption(f"The option {name} has no effect on a table of this format. Leave it out.")
        return self.data.open(options, purpose)


def unpack(body: Blob, content_type: str) -> Upload:
    media_type = content_type.partition(";")[0].strip().lower()
    if not body.size:
        return Upload()
    if media_type == "multipart/form-data":
        return _of_form(*multipart.split(inflated(body), content_type))
    payload = identify(body, media_type)
    if payload.reader is not json.read:
        return Upload(payload)
    document = payload.content
    metadata = document.rest.pop("metadata", None)
    metadata = None if metadata is None else Payload(_document(metadata), json.read)
    if document.data is None and document.rest.keys() & {"source"} and (document.columns or document.index):
        raise InvalidOption("columns and index label data. With source, choose columns in features.")
    return Upload(None if document.data is None else payload, metadata, document=document.rest)


def bare_table(body: Blob, content_type: str) -> Table | None:
    """A small JSON body of numbers alone leaves nothing to find out or decide. None for any other."""
    if (
        content_type in _MAY_BE_JSON
        and isinstance(body.content, bytes)
        and (rows := bare_rows(body.content)) is not None
    ):
        return Table(rows, numbered(len(rows)), numbered(rows.shape[1]))
    return None


def identify(blob: Blob, media_type: str = "") -> Payload:
    """By its first bytes, and only then by what it was declared to be."""
    blob = inflated(blob)
    head = blob.data[:512]
    if magic := _MAGIC.match(head):
        return Payload(blob, BY_MAGIC[magic[0]])
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        claim(memory=6 * blob.size, seconds=blob.size * 2e-8)
        blob = Blob(decoded(blob.data[:]).encode())
    elif head.startswith(codecs.BOM_UTF8):
        claim(seconds=blob.size * 1e-9)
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


def _of_form(files: dict[str, Blob], fields: list[tuple[str, str]]) -> Upload:
    if "data" not in files and any("\n" in text for _, text in fields):
        raise InvalidTable("The form has no part named data. Send the table as -F data=@file.")
    data = unpack(files.get("data", Blob()), "")
    metadata = identify(files["metadata"]) if files.get("metadata", Blob()).size else None
    if metadata and data.metadata:
        raise InvalidOption("metadata has two values. Give it once.")
    if metadata and metadata.reader is json.read and metadata.content.data is None:
        metadata = Payload(_document(metadata.content.rest), json.read)
    elif metadata and metadata.reader is json.read:
        _only_table(metadata.content)
    return Upload(data.data, metadata or data.metadata, fields, data.document)


def _document(value: Any) -> json.Document:
    """A table in any JSON form, where columns by name need no `data` around them."""
    return _only_table(json.Document.of(value)) if isinstance(value, dict) and "data" in value else json.Document(value)


def _only_table(document: json.Document) -> json.Document:
    if document.rest:
        raise InvalidOption(f"metadata is a table, and takes no {quoted(next(iter(document.rest)))}. Leave it out.")
    return document


def inflated(blob: Blob) -> Blob:
    if blob.data[:2] != b"\x1f\x8b":
        return blob
    claim_worker(blob.size * 1e-7)
    try:
        return spooled(_inflate(blob, allowance.get().max_body_bytes))
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise MalformedBody("The gzip stream is damaged or cut short. Send it whole, with --data-binary.") from None


def _inflate(blob: Blob, limit: float) -> Iterator[bytes]:
    with blob.open() as packed, gzip.open(packed) as file:
        while chunk := file.read(CHUNK):
            if file.tell() > limit:
                raise TooLarge(f"The body unpacks to more than {limit:,.0f} bytes, the limit. Send a smaller table.")
            yield chunk
