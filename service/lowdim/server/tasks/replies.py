"""What a task gives back, in the format that the caller asked for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import mimeparse

from lowdim.errors import NotAcceptable
from lowdim.io.writers import ENCODERS, Encoder, TableFormat, dumps
from lowdim.spool import Blob, spooled
from lowdim.table import Table

LONGEST_ACCEPT = 2000
_IDLE_PARAMETER = re.compile(r';(?!\s*(q|orient|dialect)=)("[^"]*"|[^;,"])*')
"""One such as `charset`, which tells no offer from another."""

_BY_MEDIA_TYPE = {encoder.media_type: encoder for encoder in ENCODERS.values()}
_BY_MEDIA_TYPE |= {media_type: encoder for encoder in ENCODERS.values() for media_type in encoder.other_types}


@dataclass(slots=True)
class Reply:
    """A body in pieces, each of which may be a file."""

    body: list[Blob]
    media_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, batches: Iterable[Table], encoder: Encoder) -> "Reply":
        """Write the batches of a table."""
        return cls(encoder.write(batches), encoder.media_type)

    @classmethod
    def of_json(cls, value: Any) -> "Reply":
        """Write a value as JSON."""
        return cls([spooled([dumps(value)])])


def encoder_for(format: TableFormat | None, accept: str) -> Encoder:
    """Give the encoder that the option `format` names, or else the one that suits `Accept` best."""
    return ENCODERS[format] if format else _accepted_encoder(accept)


@lru_cache(256)
def _accepted_encoder(accept: str) -> Encoder:
    return _BY_MEDIA_TYPE[negotiate(accept, list(_BY_MEDIA_TYPE))]


def negotiate(accept: str, offers: list[str]) -> str:
    """Give the media type that `Accept` rates highest. Of equals, the first is preferred."""
    ranges = _IDLE_PARAMETER.sub("", accept[:LONGEST_ACCEPT].lower())
    try:
        best = mimeparse.best_match(reversed(offers), ranges or "*/*")
    except mimeparse.MimeTypeParseException:
        best = ""
    if not best:
        raise NotAcceptable(
            f"None of the types in Accept is offered. Accept one of {', '.join(offers)}, or set format."
        )
    return str(best)
