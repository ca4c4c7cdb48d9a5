"""What a caller says about the table to be read."""

from typing import Any, Literal, Self

from pydantic import field_validator, model_validator
from typing_extensions import override

from lowdim.labels import Labels
from lowdim.options import Names, Options, between_commas, option

Repeats = Literal["error", "number", "sum"]


class Reading(Options):
    """How to read a table, where its own content does not settle that."""

    id_column: str | None = option(None, "The column of row labels. By default it is found.")
    features: Names = option((), "Columns to analyse. By default, every other number column.")
    metadata_columns: Names = option((), "Number columns to set aside for grouping and colour.")
    exclude_features: Names = option((), "Features to leave out. In every list of labels, `*` is a wildcard.")
    repeated_features: Repeats = option("error", "Features of one name: `number` keeps each, and `sum` adds them up.")
    samples_in: Literal["rows", "columns"] | None = option(
        None, "Which way round the table is. By default it is found."
    )
    samples: Names = option((), "Keep only these samples: labels, or `COLUMN:VALUE`.")
    na_values: Names = option((), "More cells that mean missing, such as `-999`.")
    header: bool | None = option(None, "Whether the first row of text or a sheet names the columns.")
    delimiter: Literal[",", ";", "\t", "|", " ", "\\t", "comma", "semicolon", "tab", "space"] | None = option(
        None, "What separates cells. By default it is found."
    )
    decimal: Literal[".", ","] | None = option(None, "The decimal mark. By default it is found.")
    sheet: str | None = option(None, "The name of a workbook's sheet. By default, the first one with numbers.")
    layer: str | None = option(None, "The matrix of an h5ad to use in place of `X`: a layer's name, or `raw`.")
    pivot: Names = option((), "For a long table, its columns `SAMPLE,FEATURE,VALUE`.")
    absent_features: Literal["error", "zero"] = option(
        "error", "`zero` reads a feature that a sample, or either of the rows and the model, lacks as 0."
    )
    strict: bool = option(False, "Guess nothing: every column that no option names is a feature.")

    @field_validator("pivot", mode="before")
    @classmethod
    def _three_columns(cls, value: Any) -> Any:
        names = value if isinstance(value, list | tuple) and len(value) == 3 else between_commas(value)
        if names and not len(names) == len(set(map(str, names))) == 3:
            raise ValueError("it should name three columns: those of the sample, the feature and the value")
        return names

    @model_validator(mode="after")
    def _check_pivot(self) -> Self:
        if self.pivot and self.samples_in == "columns":
            raise ValueError("pivot names the column of the samples, so leave out samples_in")
        return self

    @property
    def chooses_columns(self) -> bool:
        """Whether any option gives a column its role."""
        return bool(self.features or self.metadata_columns or self.exclude_features) or self.id_column is not None

    @property
    def chooses_samples(self) -> bool:
        """Whether any samples may be left out."""
        return bool(self.samples)

    @property
    def kept(self) -> Labels:
        """Give the choices of columns that are to come back as they were sent."""
        return ()

    @property
    def absent_is_zero(self) -> bool:
        """Whether a feature that a row or a table lacks is 0."""
        return self.absent_features == "zero"


class Keeping(Reading):
    """How to read rows, and which of their columns to append to the result."""

    keep_columns: Names = option((), "Columns of the request to append to the result, as they were sent.")

    @property
    @override
    def kept(self) -> Labels:
        return self.keep_columns


class Sampling(Reading):
    """How to read a table, and which of its samples take part."""

    exclude: Names = option((), "Samples to leave out: labels, or `COLUMN:VALUE`.")

    @property
    @override
    def chooses_samples(self) -> bool:
        return bool(self.samples or self.exclude)
