"""How a model's training table was read, so that later tables are read alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from lowdim.io.options import Reading
from lowdim.labels import Labels, are_names
from lowdim.table import Table

ReadingT = TypeVar("ReadingT", bound=Reading)

_ALWAYS = ("na_values", "repeated_features", "absent_features", "strict")
_WHERE_THEY_SUIT = ("header", "delimiter", "decimal", "sheet", "layer", "samples_in", "samples", "pivot")


@dataclass(frozen=True)
class ReadPlan:
    """The role of each column, by name, and the options that carry over from the fit."""

    features: Labels
    id_column: str | None = None
    metadata_columns: list[str] = field(default_factory=list)
    annotation_columns: list[str] = field(default_factory=list)
    """With the samples in columns: those that described the features."""
    options: Reading = field(default_factory=Reading)
    """Those of `_WHERE_THEY_SUIT` yield to what a later table plainly shows."""
    ignores_others: bool = False
    """Whether number columns beside the features have no bearing on the result, and need not be read."""

    @classmethod
    def of(cls, table: Table, options: Reading) -> "ReadPlan":
        """The plan by which a table was read under these options."""
        read_as = table.read_as
        others, annotations = [*table.metadata, *read_as.dropped_features], list(read_as.annotation_columns)
        return cls(table.columns, read_as.id_column, others, annotations, carried(vars(options), vars(read_as)))

    def applied_to(self, options: ReadingT) -> ReadingT:
        """The options for a later table: its own, and else the fit's."""
        inherited = {name: value for name, value in self._always.items() if not options.says(name)}
        return options.model_copy(update=inherited) if inherited else options

    @cached_property
    def _always(self) -> dict[str, Any]:
        return self.options.model_dump(include=set(_ALWAYS), exclude_defaults=True)

    @cached_property
    def feature_set(self) -> frozenset[str]:
        """The features' names, or none if they are only numbered."""
        return frozenset(self.features if are_names(self.features) else ())

    @cached_property
    def named_by_numbers(self) -> bool:
        """Whether the features' names are numbers, as wavelengths are."""
        return are_names(self.features) and self.features[-1].replace(".", "", 1).isdigit()


def carried(said: Mapping[str, Any], found: Mapping[str, Any]) -> Reading:
    """The options of a fit that carry over, from what it was told and what it found.

    A point is the decimal mark of any table that shows none, so only a comma counts as found. Of `samples`, only
    wildcards can tell anything of other samples.
    """
    options = {name: said.get(name) for name in _ALWAYS + _WHERE_THEY_SUIT}
    options["header"] = found["header"]
    options["decimal"] = "," if found["decimal"] == "," else said.get("decimal")
    options["samples"] = [choice for choice in said.get("samples", ()) if "*" in choice]
    return Reading.model_validate({name: value for name, value in options.items() if value is not None})
