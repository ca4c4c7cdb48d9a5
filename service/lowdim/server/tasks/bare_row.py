"""A JSON object with no `data`, sent to a model: either one row, or only options. It is never both."""

from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from lowdim.errors import InvalidOption, quoted
from lowdim.io.readers.json import Document
from lowdim.io.readers.json_text import NUMBERS
from lowdim.options import Options
from lowdim.preprocessing.pipeline import Pipeline
from lowdim.resources import check_deadline, expect


def document_of(members: dict[str, Any], kind: type[Options], pipeline: Pipeline) -> Document | None:
    """Give the table that an object stands for, or None if it is no row.

    It is a row if it gives a value to one of the model's features, or holds numbers and names no option.
    """
    expect(objects=len(members))
    features = pipeline.input_keys
    if not any(key in features and _is_cell(value) for key, value in members.items()):
        cells = {key: value for key, value in members.items() if _is_cell(value)}
        named = members.keys() & kind.model_fields.keys()
        if isinstance(cells.get("vector"), list):  # Vector databases call an embedding so. The option takes no list.
            named.discard("vector")
        if named or not any(type(value) in (int, float, list) for value in cells.values()):
            return None
    if others := members.keys() - features:
        _refuse_options({key: members[key] for key in sorted(others)}, kind, pipeline)
    is_columns = all(isinstance(value, list) for value in members.values()) and members.keys() & set(pipeline.inputs)
    return Document(members if is_columns else [members])


def _is_cell(value: Any) -> bool:
    """Tell whether a value is a number, text or null, or a list of numbers."""
    return set(map(type, value)) <= NUMBERS if isinstance(value, list) else not isinstance(value, dict)


def _refuse_options(others: dict[str, Any], kind: type[Options], pipeline: Pipeline) -> None:
    """Refuse a key beside the features that reads as an option, which would be ignored as an extra column is."""
    # A row rules out reading from a source, so `source` can only say where the row came from.
    known = {*pipeline.plan.metadata_columns, pipeline.plan.id_column, "source"}
    for key, value in others.items():
        check_deadline()
        if key not in known and value is not None and (name := _option_meant(key, value, kind)):
            raise InvalidOption(
                f"The object is one row, and its key {quoted(key)} looks like the option {name}. Put options in the "
                'query string, or beside the row, as in {"data": [{…}], "' + name + '": …}. '
                "If it is a cell, send the row in a list."
            )


def _option_meant(key: str, value: Any, kind: type[Options]) -> str | None:
    """Give the option that takes this value and has this name. A near name counts unless any text would do."""
    if key in kind.model_fields:
        return key if _takes(kind, key, value) else None
    near = _near(key[:100], kind) if isinstance(value, str) else []
    return next((name for name in near if _takes(kind, name, value) and not _takes(kind, name, "any")), None)


@lru_cache(1024)
def _near(key: str, kind: type[Options]) -> list[str]:
    return get_close_matches(key, kind.model_fields, n=1, cutoff=0.85)


def _takes(kind: type[Options], name: str, value: Any) -> bool:
    with suppress(ValidationError):
        return bool(kind.model_validate({name: value}))
    return False
