"""What a caller, or a model, says about the table to be read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeVar

from lowdim.options import Names, Options, option
from lowdim.table import Labels, Table, are_names


class Reading(Options):
    """How to read a table, where its own content does not settle that."""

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
    """How to read a table, and which of its samples take part."""

    exclude: Names = option((), "Samples to leave out: labels, or `COLUMN:VALUE`.")


ReadingT = TypeVar("ReadingT", bound=Reading)


@dataclass(frozen=True)
class Layout:
    """What a training table held beside its features, so that later tables are read alike."""

    id_column: str | None = None
    other_columns: list[str] = field(default_factory=list)
    na_values: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: Table, options: Reading) -> "Layout":
        """Give the layout of a table that was read with these options."""
        return cls(table.read_as.id_column, list(table.metadata), list(options.na_values))

    def applied_to(self, options: ReadingT) -> ReadingT:
        """Give the options for a later table. What meant missing at the fit still does."""
        if not self.na_values or options.says("na_values"):
            return options
        return options.model_copy(update={"na_values": tuple(self.na_values)})


@dataclass(frozen=True)
class Expected:
    """The columns that a model looks for in a table."""

    names: Labels
    id_column: str | None = None

    @cached_property
    def named_by_numbers(self) -> bool:
        """Tell whether the names are numbers, as wavelengths are."""
        return are_names(self.names) and self.names[-1].replace(".", "", 1).isdigit()
