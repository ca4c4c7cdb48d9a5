"""Python's lists and dicts, as the JSON document that they stand for."""

import math
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np

from lowdim.errors import InvalidTable, UnsupportedFormat
from lowdim.io.readers.json import Document, holds_table
from lowdim.resources import check_deadline

_PANDAS_MISSING = ("NAType", "NaTType")


def recognises(value: object) -> bool:
    """Tell whether a value is a list, a tuple or a dict."""
    return isinstance(value, list | tuple | dict)


def document_of(value: Any) -> Document:
    """Give the document of a list or a dict. A dict with no key `data` is columns by name, or one row."""
    plain = _as_json(value)
    return Document.of(plain) if holds_table(plain) else Document(plain)


def _as_json(value: Any) -> Any:
    """Give a copy in JSON's own types, with None for NaN. It does not pass through text, which would hide infinity."""
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        check_deadline()
        if set(map(type, value)) == {float} and math.isfinite(sum(value)):
            return list(value)
        return list(map(_as_json, value))
    if isinstance(value, np.ndarray | np.generic):
        return _as_json(_from_numpy(value))
    return _as_json_scalar(value)


def _from_numpy(value: Any) -> Any:
    if value.dtype.kind in "mM":  # `tolist` would give nanoseconds as plain integers.
        return value.astype(str).tolist()
    return value.astype(np.float64).tolist() if value.dtype.kind == "f" else value.tolist()


def _as_json_scalar(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int) and value.bit_length() < 1024:
        return int(value)
    if isinstance(value, float | int | Decimal):
        number = float(Decimal(value) if isinstance(value, int) else value)  # `float` raises on a huge integer.
        if math.isinf(number):
            raise InvalidTable("The table has an infinite number. Pass finite numbers, with NaN for a missing one.")
        return None if math.isnan(number) else number
    if type(value).__name__ in _PANDAS_MISSING:
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    raise UnsupportedFormat(
        f"The table holds an object of the type {type(value).__name__}. Use numbers, text, lists and NumPy arrays."
    )
