"""What an operation is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from lowdim.errors import InvalidOption, InvalidTable, NotAcceptable
from lowdim.io.options import Reading, Sampling
from lowdim.io.readers.json import SHAPES
from lowdim.io.writers import ENCODERS
from lowdim.models.queries import DeriveOptions
from lowdim.options import Chosen, TableFormat, parse_options
from lowdim.persistence.container import Packed
from lowdim.resources import Restart
from lowdim.server.tasks.upload import Upload, unpack
from lowdim.spool import Blob
from lowdim.table import Table

Choice = TypeVar("Choice", bound=str)

_OTHER_NAMES: dict[str, TableFormat] = {
    "application/vnd.apache.arrow.stream": "arrow",
    "application/x-parquet": "parquet",
    "application/csv": "csv",
    "text/tsv": "tsv",
}
_TABLE_TYPES = (*((encoder.media_type, name) for name, encoder in ENCODERS.items()), *_OTHER_NAMES.items())


@dataclass(frozen=True)
class StorageRoots:
    """The roots that the operator named, and how work is spread over their files."""

    sources: dict[str, str]
    sinks: dict[str, str]
    map_parts: Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]


class ModelNeeded(Restart):
    """The options name another model: call again with it in `references`."""

    def __init__(self, reference: str) -> None:
        super().__init__(reference)
        self.reference = reference


@dataclass(slots=True)
class Call:
    body: Blob
    content_type: str = ""
    query: Sequence[tuple[str, str]] = ()
    accept: str = ""
    subject: Packed | None = None
    places: StorageRoots | None = None
    """None for a caller who may not use them."""
    argument: str | None = None
    """What else the route has to say, such as a plot's kind."""
    references: dict[str, Packed] = field(default_factory=dict)

    @property
    def model(self) -> Packed:
        assert self.subject is not None
        return self.subject

    def options(self, kind: type[Chosen]) -> Chosen:
        return parse_options(kind, self.query, {})

    def unpack(self, kind: type[Chosen]) -> tuple[Upload, Chosen]:
        upload = unpack(self.body, self.content_type)
        if (
            upload.data is None
            and issubclass(kind, Reading)
            and upload.document.keys() - kind.model_fields.keys()
            and "source" not in upload.document
        ):
            raise InvalidTable(f"The JSON object has no data. {SHAPES} From pandas, use to_json(orient='split').")
        options = parse_options(kind, [*self.query, *upload.fields], upload.document)
        if upload.data is not None and getattr(options, "source", None):
            raise InvalidOption("Send data or source, not both.")
        if upload.data is not None and not isinstance(options, Reading):
            raise InvalidOption("This route takes no table as data. Send its options as a JSON object.")
        if upload.metadata is not None and not isinstance(options, Sampling | DeriveOptions):
            raise InvalidOption("This route takes no metadata. Send it with the fit, or to derive.")
        return upload, options

    def referenced(self, reference: str) -> Packed:
        if reference not in self.references:
            raise ModelNeeded(reference)
        return self.references[reference]

    def table_format(self, named: TableFormat | None) -> TableFormat:
        return named or _table_format(self.accept)

    def reply(self, tables: Iterable[Table], named: TableFormat | None, **headers: str) -> "Reply":
        encoder = ENCODERS[self.table_format(named)]
        return Reply(encoder.write(tables), encoder.media_type, headers)


@dataclass(slots=True)
class Reply:
    body: list[Blob]
    media_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Created:
    """A new model, for the server to store."""

    model: Packed
    tables: dict[str, list[Blob]]
    """Those to embed in the reply, as JSON."""
    alias: str | None
    move_alias: bool
    again: Callable[[Call], "Created"] | None = None
    """Makes the same change to another parent, in case the alias has moved on meanwhile."""


@lru_cache(256)
def _table_format(accept: str) -> TableFormat:
    return negotiate(accept, _TABLE_TYPES)


def negotiate(accept: str, offers: tuple[tuple[str, Choice], ...]) -> Choice:
    """The first offer of the highest quality in an Accept header. A named type beats a wildcard."""
    ranges = []
    for item in (accept or "*/*").lower().replace(" ", "").split(",")[:50]:
        media_type, _, quality = item.partition(";q=")
        weight = float(quality) if quality.replace(".", "", 1).isdecimal() else 1
        ranges.append((media_type if media_type.endswith("records") else media_type.partition(";")[0], weight))

    def rank(offer: tuple[str, Choice]) -> tuple[float, int]:
        exact = offer[0].replace(" ", "")
        for closeness, pattern in ((2, exact), (1, exact.partition("/")[0] + "/*"), (0, "*/*")):
            if weights := [weight for media_type, weight in ranges if media_type == pattern]:
                return weights[0], closeness
        return 0, 0

    if not rank(best := max(offers, key=rank))[0]:
        types = ", ".join(media_type for media_type, _ in offers[:7])
        raise NotAcceptable(f"None of the types in Accept is offered. Accept one of {types}, or set format.")
    return best[1]
