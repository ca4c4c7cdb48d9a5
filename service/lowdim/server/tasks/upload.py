"""A request's body taken apart: its table, its metadata and its options, with the numbers still unread."""

from dataclasses import dataclass, field
from typing import Any

from lowdim.errors import InvalidOption, InvalidTable, quoted
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Expected, Reading
from lowdim.io.readers import Payload, identify, inflated, json
from lowdim.io.readers.json_text import bare_rows
from lowdim.server.tasks import multipart
from lowdim.spool import Blob
from lowdim.table import Table, numbered

_MAY_BE_JSON = ("application/json", "", "application/x-www-form-urlencoded")


@dataclass(frozen=True)
class Upload:
    data: Payload | None = None
    metadata: Payload | None = None
    fields: list[tuple[str, str]] = field(default_factory=list)
    document: dict[str, Any] = field(default_factory=dict)

    def open_for(self, options: Reading, expected: Expected, purpose: Purpose = "features") -> CellReader:
        return self.payload.open_for(options, expected, purpose)

    def open(self, options: Reading, purpose: Purpose = "features") -> CellReader:
        self.payload.refuse_unused(options)
        return self.payload.open(options, purpose)

    @property
    def payload(self) -> Payload:
        if self.data is None:
            raise InvalidTable(f"The request has no table. {json.SHAPES} Or send a file, with --data-binary @file.")
        return self.data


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
