"""What HTTP says of request headers that repeat, and what W3C says of `traceparent`."""

import re

from lowdim.errors import MalformedBody

Fields = list[tuple[bytes, bytes]]

_SINGLE = (
    b"authorization",
    b"content-type",
    b"host",
    b"idempotency-key",
    b"inference-header-content-length",
    b"origin",
)
_TRACEPARENT = re.compile(r"(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-[^,]*)?")


def joined(fields: Fields) -> tuple[Fields, MalformedBody | None]:
    """Give each header once, with its values as a list, and the refusal of any that has two and takes only one."""
    values: dict[bytes, list[bytes]] = {}
    for name, value in fields:
        if name not in _SINGLE or value not in values.get(name, ()):
            values.setdefault(name, []).append(value)
    twice = next((name.decode().title() for name in _SINGLE if len(values.get(name, ())) > 1), None)
    refusal = MalformedBody(f"The header {twice} has two values. Send it once.") if twice else None
    return [(name, b", ".join(parts)) for name, parts in values.items()], refusal


def trace_id(traceparent: str) -> str | None:
    """Give the trace ID of a valid `traceparent`. Only versions after 00 may have further fields."""
    found = _TRACEPARENT.fullmatch(traceparent)
    return found[2] if found and not (found[1] == "00" and found[3]) else None
