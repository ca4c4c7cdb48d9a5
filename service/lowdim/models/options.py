"""The options of reading, preparing and fitting. Each is defined once, for JSON, query, form and OpenAPI alike."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeVar, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from lowdim.errors import InvalidOption, quoted, shorten, unknown
from lowdim.numerics.distances import Metric
from lowdim.numerics.pcoa import Correction
from lowdim.numerics.preprocess import Preprocess
from lowdim.numerics.wanted import DEFAULT_COUNT, Wanted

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


class Reading(Options):
    id_column: str | None = option(None, "The column of row labels. By default it is found.")
    features: Names = option((), "Columns to analyse. By default, every other number column.")
    metadata_columns: Names = option((), "Number columns to set aside for grouping and colour.")
    samples_in: Literal["rows", "columns"] | None = option(None, "`rows`, or `columns` under a `#OTU ID` header.")
    na_values: Names = option((), "More cells that mean missing, such as `-999`.")
    header: bool | None = option(None, "Whether the first row of text or xlsx names the columns.")
    delimiter: Literal[",", ";", "\t", "|", " ", "\\t", "comma", "semicolon", "tab", "space"] | None = option(
        None, "What separates cells. By default it is found."
    )
    decimal: Literal[".", ","] | None = option(None, "The decimal mark. By default it is found.")
    sheet: str | None = option(None, "The name of an xlsx sheet. By default, the first one with numbers.")


class Sampling(Reading):
    exclude: Names = option((), "Samples to leave out: labels, or `COLUMN:VALUE`.")


class Preparing(Sampling):
    missing: Missing = option("error", "Missing cells: `drop` their rows, or fill by the `mean` or `iterative` PCA.")
    preprocess: Preprocess = option("none", "Applied after missing cells are filled, and again by `transform`.")
    pseudocount: float = option(0, "Added to every cell by `preprocess=clr`.", ge=0, le=1e100)
    scale: bool = option(False, "Divide each feature by its standard deviation.")
    n_components: Count | Literal["all"] | None = option(None, "How many to keep: by default 10, or the rank if lower.")

    @model_validator(mode="after")
    def _check_preparing(self) -> Self:
        if self.pseudocount and self.preprocess != "clr":
            raise ValueError("pseudocount is for preprocess=clr")
        if self.missing == "iterative" and not isinstance(self.n_components, int):
            raise ValueError("missing=iterative needs n_components, as a count below the rank")
        return self


class Storing(Options):
    name: Name | None = option(None, "Free text, to find the model by.")
    alias: Alias | None = option(None, "Point this alias at the new model, in the same transaction.")
    move_alias: bool = option(False, "Take the alias even if it points at another model.")

    @model_validator(mode="after")
    def _check_storing(self) -> Self:
        if self.move_alias and not self.alias:
            raise ValueError("move_alias needs the alias to move, as in alias=live")
        return self


class Fitting(Storing, Preparing):
    min_variance: float | None = option(None, "Keep the fewest components whose ratios reach this.", gt=0, le=1)
    align_to: str | None = option(None, "A model whose signs the new one follows.")
    store: bool = option(True, "`false` keeps nothing, and `id` is null.")
    include: Included | None = option(None, "Tables to embed. By default `coordinates`, for PCoA and `store=false`.")

    @model_validator(mode="after")
    def _check_fitting(self) -> Self:
        if self.min_variance and self.n_components:
            raise ValueError("give n_components or min_variance, not both")
        if self.alias and not self.store:
            raise ValueError("an alias needs a stored model, so leave out store=false")
        return self

    @property
    def wanted(self) -> Wanted:
        if self.min_variance or self.n_components == "all":
            return Wanted(share=self.min_variance)
        return Wanted(self.n_components or DEFAULT_COUNT, at_most=not self.n_components)


class PcaOptions(Fitting):
    center: bool = option(True, "`false` gives the plain SVD.")
    whiten: bool = option(False, "Give the coordinates unit variance.")
    keep_rows: bool = option(True, "`false` stores nothing about single rows.")
    updatable: bool = option(False, "Keep what `update` needs. Implies `keep_rows=false`.")
    source: Name | None = option(None, "In place of `data`: files under a named root, such as `lake/2026/*.parquet`.")

    @model_validator(mode="after")
    def _check_pca(self) -> Self:
        if cause := "updatable" if self.updatable else "source" if self.source else None:
            if self.keep_rows and self.says("keep_rows"):
                raise ValueError(f"{cause} keeps no rows, so leave out keep_rows=true")
            if self.missing in ("mean", "iterative"):
                raise ValueError(f"{cause} cannot fill missing cells; use missing=drop")
        if "coordinates" in (self.include or ()) and not self.keeps_rows:
            raise ValueError("include=coordinates needs the rows, which keep_rows=false, updatable and source drop")
        return self

    @property
    def keeps_rows(self) -> bool:
        return self.keep_rows and not (self.updatable or self.source)


class Measuring(Preparing):
    metric: Metric | Literal["precomputed"] = option("precomputed", "`precomputed` means that the table is distances.")

    @model_validator(mode="after")
    def _check_measuring(self) -> Self:
        if self.metric == "precomputed" and (
            self.scale or self.features or self.preprocess != "none" or self.missing != "error"
        ):
            raise ValueError("scale, preprocess, missing and features are for a table of features: name a metric")
        return self


class PcoaOptions(Measuring, Fitting):
    correction: Correction = option("none", "Add a constant to the distances so that no eigenvalue is negative.")
    spectrum: bool | None = option(None, "Also compute every eigenvalue. By default, up to 1,000 samples.")

    @model_validator(mode="after")
    def _check_pcoa(self) -> Self:
        if self.min_variance and self.spectrum is False:
            raise ValueError("min_variance needs the spectrum, so leave out spectrum=false")
        return self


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
