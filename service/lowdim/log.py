"""One JSON object a line on standard output. Callers pass no user data: no labels, names, queries or keys."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson


def event(name: str, **fields: Any) -> None:
    line = orjson.dumps({"time": datetime.now(UTC), "event": name, **fields}, option=orjson.OPT_APPEND_NEWLINE)
    with suppress(OSError):  # A full disk or a closed pipe must not fail the request.
        os.write(1, line)
