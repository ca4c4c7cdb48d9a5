"""A request's body and query, taken apart into a dataset and options wherever its task runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any, Generic

from lowdim.analysis.preview import PreviewOptions
from lowdim.errors import InvalidOption, InvalidTable
from lowdim.io.attachments import NOTHING, Attachments
from lowdim.io.dataset import Dataset
from lowdim.io.options import Reading, Sampling
from lowdim.io.readers import Payload, identify, json
from lowdim.io.roots import StorageRoots
from lowdim.methods.deriving import DeriveOptions
from lowdim.methods.options import Fitting
from lowdim.options import Options, OptionsT, option, parse_options
from lowdim.preprocessing.pipeline import Pipeline
from lowdim.server.tasks import bare_row, multipart
from lowdim.spool import Blob

_WHERE_TAKEN = {
    "metadata": "Send it with the fit, or to derive.",
    "feature_metadata": "Send it with the fit, or to derive.",
    "tree": "It is for the UniFrac metrics, and a PCoA keeps the one that it was fitted with.",
}


class AliasTarget(Options):
    """The model that an alias is to point at."""

    model_id: str = option(..., "A model's ID, or another alias.")


def takes_table(kind: type[Options]) -> bool:
    """Tell whether a route with these options takes a table as `data`."""
    return issubclass(kind, Reading)


def attachments_of(kind: type[Options]) -> list[str]:
    """Name what a route with these options takes beside its table."""
    takes = {
        "metadata": issubclass(kind, Sampling | DeriveOptions),
        "feature_metadata": issubclass(kind, Fitting | DeriveOptions | PreviewOptions),
        "tree": "metric" in kind.model_fields or kind is PreviewOptions,
    }
    return [name for name, is_taken in takes.items() if is_taken]


@dataclass(slots=True)
class Upload(Generic[OptionsT]):
    """A request as it came. Options may stand in the body beside a large table, so they too are still unread."""

    kind: type[OptionsT]
    body: Blob
    content_type: str = ""
    query: Sequence[tuple[str, str]] = ()
    accept: str = ""
    roots: StorageRoots | None = None
    """None for a caller who may not use them."""

    def query_options(self) -> OptionsT:
        """Give the options of the query string alone, for a body that can hold none."""
        return parse_options(self.kind, self.query, {})

    def options(self) -> OptionsT:
        """Give the options from all their places, for a route that takes no table."""
        return self.unpack()[1]

    def unpack(self, pipeline: Pipeline | None = None) -> tuple[Dataset, OptionsT]:
        """Give the tables, with their numbers still unread, and the options from all their places.

        `pipeline` is that of the model for which the rows are meant. They may then be one bare object.
        """
        parts, kind = _split(self.body, self.content_type), self.kind
        if parts.data is None and parts.document:
            parts = _without_data(parts, kind, pipeline)
        options = parse_options(kind, [*self.query, *parts.fields], parts.document)
        if parts.data is not None and getattr(options, "source", None):
            raise InvalidOption("Send data or source, not both.")
        if parts.data is not None and not takes_table(kind):
            raise InvalidOption("This route takes no table as data. Send its options as a JSON object.")
        for name in parts.beside.given:
            if name not in attachments_of(kind):
                raise InvalidOption(f"This route takes no {name}. {_WHERE_TAKEN[name]}")
        return Dataset(parts.data, parts.beside, self.roots), options


@dataclass(slots=True)
class _Parts:
    data: Payload | None = None
    beside: Attachments = NOTHING
    fields: list[tuple[str, str]] = field(default_factory=list)
    """Options as the fields of a form."""
    document: dict[str, Any] = field(default_factory=dict)
    """Options as the other members of a JSON object."""


def _without_data(parts: _Parts, kind: type[Options], pipeline: Pipeline | None) -> _Parts:
    """Take an object that has no `data` as one row, or else as options."""
    members = dict(parts.document)
    if pipeline and (row := bare_row.document_of(members, kind, pipeline)):
        return _Parts(Payload(row, json.read), parts.beside, parts.fields)
    beside = parts.beside | Attachments.popped(members)
    if "source" in members and (members.pop("columns", None) or members.pop("index", None)):
        raise InvalidOption("columns and index label data. With source, choose columns in features.")
    if takes_table(kind) and "source" not in members and members.keys() - kind.model_fields.keys():
        raise InvalidTable(json.NO_DATA)
    return replace(parts, beside=beside, document=members)


def _split(body: Blob, content_type: str) -> _Parts:
    if not body.size:
        return _Parts()
    if multipart.is_form(content_type):
        return _of_form(*multipart.split(body, content_type))
    charset = multipart.charset_of(content_type) if ";" in content_type else ""
    return _of_file(body, multipart.media_type_of(content_type), charset)


def _of_file(body: Blob, media_type: str, charset: str) -> _Parts:
    payload = identify(body, media_type, charset)
    if not payload.is_json:
        return _Parts(payload)
    document = payload.content
    if document.data is not None:
        return _Parts(payload, Attachments.popped(document.rest) if document.rest else NOTHING, document=document.rest)
    return _Parts(payload) if media_type.endswith(json.LINES_MEDIA_TYPES) else _Parts(document=document.rest)


def _of_form(files: dict[str, multipart.File], fields: list[tuple[str, str]]) -> _Parts:
    if "data" not in files and any("\n" in text for _, text in fields):
        raise InvalidTable("The form has no part named data. Send the table as -F data=@file.")
    sent = {name: file for name, file in files.items() if file.blob.size}
    parts = _of_file(data.blob, "", data.charset) if (data := sent.pop("data", None)) else _Parts()
    beside = reduce(or_, (Attachments.of_file(name, *file) for name, file in sent.items()), parts.beside)
    return replace(parts, beside=beside, fields=fields)
