"""What a caller, or a model, says about the table to be read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from lowdim.options import Names, Options, option
from lowdim.table import Labels, are_names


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


@dataclass(frozen=True)
class Expected:
    """What a model looks for in a table."""

    names: Labels
    id_column: str | None = None

    @cached_property
    def named_by_numbers(self) -> bool:
        return are_names(self.names) and self.names[-1].replace(".", "", 1).isdigit()
