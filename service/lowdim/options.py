"""The options of reading, preparing and fitting. Each is defined once, for JSON, query, form and OpenAPI alike."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from lowdim.errors import InvalidOption, quoted, shorten, unknown

ALIAS_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _between_commas(value: Any) -> Any:
    return [part for item in _as_list(value) for part in (item.split(",") if isinstance(item, str) else [item]) if part]


def _not_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


def _not_an_id(alias: str) -> str:
    if alias == "import" or re.fullmatch(r"(pca|pcoa)_[0-9a-f]{20}", alias):
        raise ValueError("it should not be a model's ID, or the word import")
    return alias


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1), BeforeValidator(_not_boolean)]
Name = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]
Alias = Annotated[str, Field(pattern=ALIAS_PATTERN), AfterValidator(_not_an_id)]
Missing = Literal["error", "drop", "mean", "iterative"]
TableFormat = Literal["json", "records", "csv", "tsv", "npy", "arrow", "parquet"]
Included = Annotated[tuple[Literal["coordinates", "loadings"], ...], BeforeValidator(_between_commas)]


def option(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def says(self, name: str) -> bool:
        """Whether the caller gave this option."""
        return name in self.model_fields_set


Chosen = TypeVar("Chosen", bound=Options)


def parse_options(kind: type[Chosen], pairs: Iterable[tuple[str, str]], document: Mapping[str, Any]) -> Chosen:
    """Options from text pairs (the query string and form fields) and from a JSON object."""
    if not pairs and not document:
        return _defaults(kind)  # type: ignore[no-any-return]
    texts: dict[str, list[str]] = {}
    for name, text in pairs:
        texts.setdefault(name, []).append(text)
    given = {name: value for name, value in document.items() if value is not None or name not in kind.model_fields}
    written = {name: _from_text(kind, name, values) for name, values in texts.items()}
    options = _validate(kind, written | given)
    if written.keys() & given.keys() and options != (other := _validate(kind, given | written)):
        raise _twice(next(name for name in written if getattr(options, name) != getattr(other, name)))
    return options


@cache
def _defaults(kind: type[Options]) -> Any:
    return _validate(kind, {})


def _from_text(kind: type[Options], name: str, values: list[str]) -> Any:
    field = kind.model_fields.get(name)
    if name in ("na_values", "include"):  # Lists of labels are split later, when the labels are known.
        return _between_commas(values)
    if field is None or get_origin(field.annotation) is tuple:
        return values
    if len(set(values)) > 1:
        raise _twice(name)
    return values[0]


def _twice(name: str) -> InvalidOption:
    return InvalidOption(f"The option {name} has two values. Give it once.")


def _validate(kind: type[Chosen], values: Mapping[str, Any]) -> Chosen:
    for name in values:
        if not kind.model_fields:
            raise InvalidOption(f"This route takes no options, so leave out {quoted(name)}.")
        if name not in kind.model_fields:
            raise unknown("option", name, sorted(kind.model_fields), most=40)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise _invalid(error) from None


def _invalid(error: ValidationError) -> InvalidOption:
    """Of the first option at fault, with each thing that it could have been."""
    faults = error.errors(include_input=False)
    place = faults[0]["loc"][:1]
    reasons = ", or ".join(dict.fromkeys(fault["msg"] for fault in faults if fault["loc"][:1] == place))
    for theirs, ours in (("Value error, ", ""), ("Input should", "it should"), ("Field required", "it is required")):
        reasons = reasons.replace(theirs, ours)
    return InvalidOption(f"Option {place[0]}: {shorten(reasons, 400)}." if place else f"Options: {reasons}.")
