"""multipart/form-data: the table `data`, its attachments, and options as fields."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from lowdim.errors import InvalidOption, MalformedBody, quoted
from lowdim.io import attachments
from lowdim.io.readers import inflated
from lowdim.resources import check_deadline, expect
from lowdim.spool import Blob, Spool

FILES = ("data", *attachments.NAMES)
MOST_PARTS, LONGEST_FIELD = 10_000, 2**22
MOST_FILES = 12


class File(NamedTuple):
    """A file in a form, and the charset that its part declares."""

    blob: Blob
    charset: str = ""


def is_form(content_type: str) -> bool:
    """Tell whether a Content-Type is that of a form with parts."""
    return media_type_of(content_type) == "multipart/form-data"


def media_type_of(content_type: str) -> str:
    """Give a Content-Type without its parameters."""
    return content_type.partition(";")[0].strip().lower()


def charset_of(content_type: str | bytes) -> str:
    """Give the charset that a Content-Type declares, if any."""
    return parse_options_header(content_type)[1].get(b"charset", b"").decode(errors="replace")


def split(body: Blob, content_type: str) -> tuple[dict[str, File], list[tuple[str, str]]]:
    """Give the files by name, and the other fields as pairs of text."""
    files, fields = {}, []
    for name, blob, charset in _parts(body, content_type):
        if name in files:
            raise InvalidOption(f"The form has two parts named {name}. Send one.")
        if name in FILES:
            files[name] = File(blob, charset)
        elif blob.size > LONGEST_FIELD:
            raise InvalidOption(f"The form has a file named {quoted(name)}. Name the table data, as in -F data=@file.")
        elif blob.size:  # A browser sends its empty controls too.
            fields.append((name, blob.data[:].decode(errors="replace")))
    return files, fields


def files_named(name: str, body: Blob, content_type: str) -> list[Blob]:
    """Give the files of a form whose parts all have one name."""
    parts = list(_parts(body, content_type)) if is_form(content_type) else []
    if not 0 < len(parts) <= MOST_FILES or any(own != name for own, _, _ in parts):
        raise InvalidOption(f"Send up to {MOST_FILES} files as a form, each as -F {name}=@file, and nothing else.")
    return [blob for _, blob, _ in parts]


def digest(body: Blob, content_type: str) -> bytes:
    """Give a hash of the content alone, since a retry draws a new boundary, and gzip stamps the time."""
    whole, files = hashlib.sha256(), set(FILES)
    for name, blob, _ in _parts(body, content_type) if is_form(content_type) else [("", inflated(body), "")]:
        content = inflated(blob) if name in files else blob
        files.discard(name)  # A second part of the name is refused later, and is not worth unpacking.
        whole.update(f"{name} {content.size} ".encode())
        for chunk in content.chunks():
            whole.update(chunk)
    return whole.digest()


def _parts(body: Blob, content_type: str) -> Iterator[tuple[str, Blob, str]]:
    body, collector = inflated(body), _Collector()
    expect(cells=2 * body.size)
    try:
        parser = MultipartParser(
            parse_options_header(content_type)[1][b"boundary"],
            {
                "on_part_begin": collector.begin,
                "on_header_value": collector.header,
                "on_header_end": collector.end_header,
                "on_part_data": collector.data,
                "on_part_end": collector.end_part,
                "on_end": collector.end,
            },
        )
        for chunk in body.chunks():
            parser.write(chunk)
    except (FormParserError, KeyError, ValueError):
        collector.whole = False
    if not collector.whole:
        raise MalformedBody(
            "The multipart body is damaged, or its boundary is not the one declared. Let curl -F build it."
        )
    return iter(collector.parts)


class _Collector:
    def __init__(self) -> None:
        self.parts: list[tuple[str, Blob, str]] = []
        self.whole = False

    def begin(self) -> None:
        check_deadline()
        if len(self.parts) >= MOST_PARTS:
            raise InvalidOption(f"The form has over {MOST_PARTS:,} parts. Join the items of a list with commas.")
        self._name, self._charset, self._header, self._spool = "", "", b"", Spool()

    def header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def end_header(self) -> None:
        kind, parameters = parse_options_header(self._header)
        if kind == b"form-data":
            self._name = parameters.get(b"name", b"").decode(errors="replace")
        self._charset, self._header = self._charset or charset_of(self._header), b""

    def data(self, data: bytes, start: int, end: int) -> None:
        self._spool.write(memoryview(data)[start:end])

    def end_part(self) -> None:
        self.parts.append((self._name, self._spool.finish(), self._charset))

    def end(self) -> None:
        self.whole = True
