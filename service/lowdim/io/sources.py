"""A table that lies in files, split into parts that can be read anywhere: by file, and by Parquet row group."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

from lowdim.errors import Forbidden, InvalidOption, NotFound, Problem, quoted
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Expected, Reading, Sampling
from lowdim.io.readers import arrow, identify
from lowdim.io.reading import read_batches
from lowdim.io.roots import Root
from lowdim.models.streaming import Scan, Tallier, Tally
from lowdim.numerics.parallel import spread
from lowdim.resources import claim_worker
from lowdim.server.tasks.call import StorageRoots
from lowdim.spool import CHUNK, Blob, spooled
from lowdim.table import Table

PART_CELLS = 2**24


@dataclass(frozen=True)
class Part:
    root: Root
    steps: tuple[str, ...]
    groups: tuple[int, ...] | None = None
    """Parquet row groups; None for a file of another format, which is one part."""
    rows: int | None = None
    start: int = 0
    """The rows of this file before the part."""
    before: int = 0
    """The rows of all earlier files."""
    purpose: Purpose = "features"

    def reads(self, options: Reading, expected: Expected | None) -> Iterator[Table]:
        with self.root.filesystem.open_input_file(self.root.path(*self.steps)) as file:
            yield from read_batches(self._sheet(file, options), options, expected, self.start)

    def _sheet(self, file: Any, options: Reading) -> CellReader:
        if self.groups is not None:
            return arrow.parquet_sheet(file, options, "features", self.groups)
        local = self.root.is_local
        blob = Blob(Path(self.root.path(*self.steps))) if local else spooled(iter(lambda: file.read(8 * CHUNK), b""))
        return identify(blob).open(options, self.purpose)

    @contextmanager
    def named(self) -> Iterator[None]:
        """Any fault in it names the file."""
        try:
            with self.root.reachable():
                yield
        except Problem as problem:
            label = self.root.label(*self.steps)
            raise problem.reworded(f"In '{label[-200:]}': {problem.detail}") from None


@dataclass(frozen=True)
class Files:
    parts: list[Part]
    options: Reading
    places: StorageRoots

    @classmethod
    def named(
        cls, source: str, places: StorageRoots | None, options: Reading, purpose: Purpose = "features"
    ) -> "Files":
        places = permitted(places)
        root, pattern = Root.of(source, places.sources, "source")
        if options.samples_in == "columns":
            raise InvalidOption("The files of a source must have their samples in rows.")
        claim_worker(seconds=60)
        with root.reachable():
            files = root.files(pattern)
            if files != [tuple(pattern)]:  # A file that is named in full is meant.
                root.refuse_managed_tables(files)
        if not files:
            raise NotFound(f"No file matches the source {quoted(source)}. Check its path, and its letter case.")
        parts = [replace(part, purpose=purpose) for found in spread(partial(_split, root), files) for part in found]
        return cls(parts or [Part(root, files[0])], options, places)

    def first_batch(self) -> Table:
        with self.parts[0].named():
            return next(self.parts[0].reads(self.options, None))

    def scan(self, expected: Expected, before: int = 0) -> Scan:
        files = self.counted(before) if isinstance(self.options, Sampling) and self.options.exclude else self
        return lambda tally: reduce(add, files.map(expected, partial(_of_batches, tally)))

    def map(self, expected: Expected | None, function: Callable[[Part, Iterator[Table]], Any]) -> Iterator[Any]:
        return self.places.map_parts(partial(_apply, function, self.options, expected), self.parts)

    def counted(self, before: int = 0) -> "Files":
        """With rows that have no labels numbered on from file to file. That takes a pass over text files."""
        uncounted = replace(self, parts=[part for part in self.parts[:-1] if part.rows is None])
        counts, parts = dict(uncounted.map(None, _count)) if uncounted.parts else {}, []
        for part in self.parts:
            parts.append(replace(part, before=before - part.start))
            before += part.rows or counts.get(part.steps, 0)
        return replace(self, parts=parts)


def permitted(places: StorageRoots | None) -> StorageRoots:
    if places is None:
        raise Forbidden("A read key cannot use source. Send the rows themselves, or use a full key.")
    return places


def _apply(
    function: Callable[[Part, Iterator[Table]], Any], options: Reading, expected: Expected | None, part: Part
) -> Any:
    with part.named():
        return function(part, (read.numbered_after(part.before) for read in part.reads(options, expected)))


def _of_batches(tally: Tallier, _: Part, batches: Iterator[Table]) -> Tally:
    return tally(batches)


def _count(part: Part, batches: Iterator[Table]) -> tuple[tuple[str, ...], int]:
    return part.steps, sum(map(len, batches))


def _split(root: Root, steps: tuple[str, ...]) -> list[Part]:
    import pyarrow.parquet as pq

    whole = Part(root, steps)
    with whole.named(), root.filesystem.open_input_file(root.path(*steps)) as file:
        if file.read(4) != b"PAR1" and not steps[-1].lower().endswith(".parquet"):
            return [whole]
        with arrow.readable("Parquet"):
            footer = pq.read_metadata(file)
    parts, groups, start, end = [], list[int](), 0, 0
    for group in range(footer.num_row_groups):
        groups.append(group)
        end += footer.row_group(group).num_rows
        if (end - start) * footer.num_columns >= PART_CELLS or (group == footer.num_row_groups - 1 and end > start):
            parts.append(Part(root, steps, tuple(groups), end - start, start))
            groups, start = [], end
    return parts
