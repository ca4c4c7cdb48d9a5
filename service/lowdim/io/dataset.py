"""The table that a caller gave, with its attachments, still unread."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from lowdim.errors import InvalidOption, InvalidTable, quoted
from lowdim.io import feature_metadata, lists
from lowdim.io.attachments import NOTHING, Attachments
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.doubts import SummaryRows, about_symmetry, weighed
from lowdim.io.options import Reading, Sampling
from lowdim.io.plan import ReadPlan
from lowdim.io.readers import Payload, json, payload_of
from lowdim.io.readers.sparse import market
from lowdim.io.reading import read_batches, read_whole
from lowdim.io.roots import StorageRoots
from lowdim.io.samples import SampleChoice
from lowdim.io.sources import Files
from lowdim.labels import are_names
from lowdim.matrix import Array
from lowdim.resources import report
from lowdim.table import Table

Result = TypeVar("Result")


class Parts(Protocol):
    """A table that is read in parts, each a run of batches, and that can be read again."""

    def map(self, function: Callable[[Iterator[Table]], Result]) -> Iterator[Result]:
        """Apply a function to each part's batches, wherever the part is read. Results come in any order."""


@dataclass(frozen=True)
class Batches:
    """One opened table, as a single part. Rows without labels are numbered from `n_before`."""

    reader: CellReader
    options: Reading
    plan: ReadPlan | None = None
    n_before: int = 0

    def __iter__(self) -> Iterator[Table]:
        n_read = 0
        for batch in read_batches(self.reader, self.options, plan=self.plan):
            yield batch.numbered_after(self.n_before)
            n_read += len(batch)
            report(0.9 * min(1, n_read / self.reader.shape[0]))

    def map(self, function: Callable[[Iterator[Table]], Result]) -> Iterator[Result]:
        """Apply a function to the batches."""
        yield function(iter(self))


@dataclass(slots=True)
class Dataset:
    """A table and what came beside it. With the option `source`, the table lies in files under `roots`."""

    data: Payload | None = None
    beside: Attachments = NOTHING
    roots: StorageRoots | None = None
    _metadata_read: dict[tuple[str, ...], Table] = field(default_factory=dict, init=False, compare=False)
    _lists_used: set[str] = field(default_factory=set, init=False, compare=False)
    """The sides, "samples" or "features", whose metadata labelled a bare matrix, and so needs no joining."""

    @classmethod
    def of(cls, data: Any, metadata: Any = None, **others: Any) -> "Dataset":
        """Take Python objects or paths."""
        table, inner = None if data is None else payload_of(data), NOTHING
        if table and table.is_json and table.content.data is None:
            if not {int, float} & set(map(type, table.content.rest.values())):  # With numbers, it is one row.
                raise InvalidTable(json.NO_DATA)
        elif table and table.is_json:
            inner = Attachments.popped(table.content.rest)
            if name := next(iter(table.content.rest), None):
                raise InvalidOption(f"{quoted(name)} is no part of a table. Give options beside the table, not in it.")
        return cls(table, Attachments.of(metadata=metadata, **others) | inner)

    def open(self, options: Reading, purpose: Purpose = "features", plan: ReadPlan | None = None) -> CellReader:
        """Open the table, as far as its size and its header."""
        if self.data is None:
            raise InvalidTable(f"The request has no table. {json.SHAPES} Or send a file, with --data-binary @file.")
        if plan is not None:
            return self._with_lists(self.data.open_for(options, plan, purpose), options)
        self.data.refuse_unused(options)
        reader = self._with_lists(self.data.open(options, purpose), options)
        if self.beside.metadata is None:
            return reader
        return replace(reader, known_samples=lambda: self._read_metadata(options).index)

    def _with_lists(self, reader: CellReader, options: Reading) -> CellReader:
        """Give a Matrix Market file, which has no labels, the tables that describe its sides."""
        if reader.format != market.FORMAT:
            return reader
        sides = {}
        if payload := self.beside.metadata:
            listed = lists.headerless(payload, reader.shape, "samples")
            sides["samples"] = listed or lists.of_table(self._read_metadata(options))
        if payload := self.beside.feature_metadata:
            listed = lists.headerless(payload, reader.shape, "features")
            sides["features"] = listed or lists.of_table(_metadata_table(payload, (), "feature_metadata"))
        self._lists_used.update(what for what, side in sides.items() if are_names(side.labels))
        return replace(reader, lists=sides)

    def files(self, source: str, options: Reading, purpose: Purpose = "features") -> Files:
        """Find the files of a source."""
        return Files.named(source, self.roots, options, purpose)

    def new_rows(self, options: Reading, plan: ReadPlan) -> Iterator[Table]:
        """Read rows for a model, in batches."""
        batches = read_batches(self.open(options, "new rows", plan), options, "new rows", plan)
        return SampleChoice(samples=options.samples).kept(batches) if options.samples else batches

    def sample_choice(self, options: Sampling) -> SampleChoice:
        """Read the metadata, and give it with the samples to leave out."""
        is_joined = self.beside.metadata and "samples" not in self._lists_used
        metadata = self._read_metadata(options) if is_joined else None
        return SampleChoice(metadata, options.exclude, options.samples)

    def _read_metadata(self, options: Reading) -> Table:
        assert self.beside.metadata is not None
        if options.na_values not in self._metadata_read:
            self._metadata_read[options.na_values] = _metadata_table(self.beside.metadata, options.na_values)
        return self._metadata_read[options.na_values]

    def samples(self, options: Sampling, reader: CellReader | None = None) -> Table:
        """Read the samples to analyse, with their metadata, and doubt rows that seem to be none."""
        table, leaving = self.marked(read_whole(reader or self.open(options), options), options)
        summary_rows = SummaryRows()
        summary_rows.scan(table, leaving)
        if warnings := weighed([*about_symmetry(table, options), *summary_rows.doubts(options)], table.read_as.format):
            table.read_as = replace(table.read_as, warnings=(*table.read_as.warnings, *warnings))
        report(0.3)
        return self.described(table.without(leaving))

    def described(self, table: Table) -> Table:
        """Give a table with the feature metadata joined to its columns."""
        if self.beside.feature_metadata is None or "features" in self._lists_used:
            return table
        return feature_metadata.described(table, _metadata_table(self.beside.feature_metadata, (), "feature_metadata"))

    def marked(self, table: Table, options: Sampling) -> tuple[Table, Array]:
        """Give a whole table with its metadata joined, and a mask of the rows that `exclude` names."""
        choice = self.sample_choice(options)
        table, leaving, matched = choice.mark(table)
        choice.require_matched(matched, list(table.metadata))
        return table, leaving


def _metadata_table(payload: Payload, na_values: tuple[str, ...], name: str = "metadata") -> Table:
    reading = Reading(na_values=na_values, repeated_features="number")
    try:
        return read_whole(payload.open(reading, "metadata"), reading, "metadata")
    except InvalidTable as error:  # It keeps no fixes, since the reading options are for the other table.
        raise InvalidTable(f"In the {name}: {error.detail}", error.row, error.column, line=error.line) from None
