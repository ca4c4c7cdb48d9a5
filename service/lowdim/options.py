"""Options. Each is defined once, for Python, the command line, JSON, query strings, forms and OpenAPI alike."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from lowdim.errors import InvalidOption, listed, quoted, shorten, unknown
from lowdim.labels import require_few

SHORT_QUERY = 200
_ELSEWHERE_CALLED = {
    "n_components": ("k", "n", "nf", "ncp", "ncomp", "ncomps", "npcs", "ndim", "ndims", "dims", "rank", "components",
                     "numcomponents", "dimensions", "numberofdimensions"),
    "min_variance": ("variance", "explainedvariance", "thresh", "threshold"),
    "scale": ("scaleunit", "standardize", "standardise", "withstd", "cor"),
    "center": ("centre", "zerocenter", "withmean"),
    "metric": ("distance", "dist", "dissimilarity"),
    "missing": ("naaction", "narm", "impute"),
    "id_column": ("indexcol", "rownames"),
    "delimiter": ("sep", "delim"),
    "decimal": ("dec",),
    "na_values": ("nastrings",),
    "samples_in": ("transpose",),
    "seed": ("randomstate",),
    "permutations": ("nperm",),
}  # fmt: skip
"""What R, scikit-learn, scanpy and pandas call our options, in lower case and without `_` or `.`."""


def _as_list(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    require_few(len(items))
    return items


def between_commas(value: Any) -> Any:
    """Split each item of a list at its commas. Lists of labels are not split so, since a label may hold one."""
    require_few(sum(item.count(",") for item in _as_list(value) if isinstance(item, str)))
    return [part for item in _as_list(value) for part in (item.split(",") if isinstance(item, str) else [item]) if part]


def _not_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1), BeforeValidator(_not_boolean)]
Seconds = Annotated[float, Field(gt=0, le=2**31 - 1), BeforeValidator(_not_boolean)]
Name = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]
Level = Annotated[float, Field(gt=0, lt=1)]


def option(default: Any, description: str, **limits: Any) -> Any:
    """Declare an option. A default of `...` makes it required."""
    return Field(default, description=description, **limits)


class Options(BaseModel):
    """A frozen set of options, in which an unknown one is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    def says(self, name: str) -> bool:
        """Tell whether the caller gave this option."""
        return name in self.model_fields_set


OptionsT = TypeVar("OptionsT", bound=Options)


def parse_options(kind: type[OptionsT], pairs: Sequence[tuple[str, str]], document: Mapping[str, Any]) -> OptionsT:
    """Read options from pairs of text, as in a query string, and from typed values, as in JSON or Python."""
    if not document and (not pairs or sum(len(name + text) for name, text in pairs) < SHORT_QUERY):
        return _of_short_query(kind, tuple(pairs))  # type: ignore[no-any-return]
    return _parsed(kind, pairs, document)


@lru_cache(256)
def _of_short_query(kind: type[Options], pairs: tuple[tuple[str, str], ...]) -> Any:
    """A program sends the same query again and again."""
    return _parsed(kind, pairs, {})


def _parsed(kind: type[OptionsT], pairs: Sequence[tuple[str, str]], document: Mapping[str, Any]) -> OptionsT:
    texts: dict[str, list[str]] = {}
    for name, text in pairs:
        texts.setdefault(name, []).append(text)
    given = {name: value for name, value in document.items() if value is not None or name not in kind.model_fields}
    written = {name: _from_text(kind, name, values) for name, values in texts.items()}
    options = _validate(kind, written | given)
    if written.keys() & given.keys() and options != (other := _validate(kind, given | written)):
        raise _twice(next(name for name in written if getattr(options, name) != getattr(other, name)))
    return options


def _from_text(kind: type[Options], name: str, values: list[str]) -> Any:
    field = kind.model_fields.get(name)
    if name == "na_values":  # As typed values they are not split, so that one may hold a comma.
        return between_commas(values)
    if field is None or is_list(field.annotation):
        return values
    if len(set(values)) > 1:
        raise _twice(name)
    return values[0]


def is_list(annotation: Any) -> bool:
    """Tell whether an option's type is a list, also where it may be None."""
    return get_origin(annotation) is tuple or any(map(is_list, get_args(annotation)))


def _twice(name: str) -> InvalidOption:
    return InvalidOption(f"The option {name} has two values. Give it once.")


def _validate(kind: type[OptionsT], values: Mapping[str, Any]) -> OptionsT:
    for name in values:
        if not kind.model_fields:
            raise InvalidOption(f"This route takes no options, so leave out {quoted(name)}.")
        if name not in kind.model_fields:
            raise _unknown(name, sorted(kind.model_fields))
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise _invalid(error) from None


def _unknown(name: str, known: list[str]) -> InvalidOption:
    """Refuse an unknown option, and name ours if it is another tool's word for one."""
    word = re.sub(r"[_.-]", "", name.lower())
    if ours := next((ours for ours in known if word in _ELSEWHERE_CALLED.get(ours, ())), None):
        return InvalidOption(f"There is no option {quoted(name)}. Did you mean '{ours}'? Known: {listed(known, 40)}.")
    return unknown("option", name, known, most=40)


def _invalid(error: ValidationError) -> InvalidOption:
    """Describe the first option at fault, with each thing that it could have been."""
    faults = error.errors(include_input=False)
    place = faults[0]["loc"][:1]
    reasons = ", or ".join(dict.fromkeys(fault["msg"] for fault in faults if fault["loc"][:1] == place))
    for theirs, ours in (("Value error, ", ""), ("Input should", "it should"), ("Field required", "it is required")):
        reasons = reasons.replace(theirs, ours)
    return InvalidOption(f"Option {place[0]}: {shorten(reasons, 400)}." if place else f"Options: {reasons}.")
