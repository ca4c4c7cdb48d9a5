"""What a caller, or a model, says about the table to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

from typing_extensions import override

from lowdim.labels import Labels, are_names
from lowdim.options import Names, Options, option
from lowdim.table import Table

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

    @property
    def kept(self) -> Labels:
        """Give the choices of columns that are to come back as they were sent."""
        return ()

    @property
    def absent_is_zero(self) -> bool:
        """Tell whether a feature that a row or a table lacks is 0."""
        return False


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
    def chooses_samples(self) -> bool:
        """Tell whether any samples may be left out."""
        return bool(self.samples or self.exclude)


ReadingT = TypeVar("ReadingT", bound=Reading)


def wildcards(choices: Labels) -> list[str]:
    """Give those of a caller's choices that have a wildcard."""
    return [choice for choice in choices if "*" in choice]


@dataclass(frozen=True)
class Layout:
    """What a training table held beside its features, so that later tables are read alike."""

    id_column: str | None = None
    other_columns: list[str] = field(default_factory=list)
    na_values: list[str] = field(default_factory=list)
    repeated_features: Repeats = "error"
    sample_kinds: Labels = ()
    """The wildcards in `samples`, which with samples in columns also pick those of a later table."""
    layer: str | None = None

    @classmethod
    def of(cls, table: Table, options: Reading) -> "Layout":
        """Give the layout of a table that was read with these options."""
        return cls(
            table.read_as.id_column,
            [*table.metadata, *table.read_as.dropped_features],
            list(options.na_values),
            options.repeated_features,
            wildcards(options.samples),
            options.layer,
        )

    def with_options(self, stored: Mapping[str, Any]) -> "Layout":
        """Add what a model stores only among the options of its summary."""
        repeats, kinds = stored.get("repeated_features", "error"), wildcards(stored.get("samples", ()))
        return replace(self, repeated_features=repeats, sample_kinds=kinds, layer=stored.get("layer"))

    def applied_to(self, options: ReadingT) -> ReadingT:
        """Give the options for a later table. What meant missing at the fit still does, and repeats go as they did."""
        kept: dict[str, Any] = {"na_values": tuple(self.na_values)} if self.na_values else {}
        if self.repeated_features != "error":
            kept["repeated_features"] = self.repeated_features
        kept = {name: value for name, value in kept.items() if not options.says(name)}
        return options.model_copy(update=kept) if kept else options


@dataclass(frozen=True)
class Expected:
    """The columns that a model looks for in a table."""

    names: Labels
    id_column: str | None = None
    sample_kinds: Labels = ()
    layer: str | None = None

    @cached_property
    def named_by_numbers(self) -> bool:
        """Tell whether the names are numbers, as wavelengths are."""
        return are_names(self.names) and self.names[-1].replace(".", "", 1).isdigit()
