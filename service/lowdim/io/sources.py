"""A table that lies in files, split into parts that can be read anywhere: by file, and by Parquet row group."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lowdim.errors import Error, InvalidOption, NotFound, quoted
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.partitions import Keys, beside_keys, keys_of, with_keys
from lowdim.io.plan import ReadPlan
from lowdim.io.readers import arrow, identify, inflated
from lowdim.io.reading import read_batches
from lowdim.io.roots import Root, StorageRoots, permitted
from lowdim.numerics.parallel import map_threads
from lowdim.resources import allowance, as_granted, leave_deadlines
from lowdim.spool import CHUNK, Blob, spooled
from lowdim.table import Table

Result = TypeVar("Result")

PART_CELLS = 2**24
EMPTY_BYTES = 2**18  # A file of up to this size is opened beforehand, to see whether it has rows.


@dataclass(frozen=True)
class Part:
    """A file, or a run of a Parquet file's row groups."""

    root: Root
    steps: tuple[str, ...]
    groups: tuple[int, ...] | None = None
    """Parquet row groups; None for a file of another format, which is one part."""
    n_rows: int | None = None
    start: int = 0
    """The rows of this file before the part."""
    n_before: int = 0
    """The rows of all earlier files."""
    keys: Keys = ()
    """The partition keys in the names of its folders."""

    def batches(self, options: Reading, purpose: Purpose, plan: ReadPlan | None) -> Iterator[Table]:
        """Read the part."""
        with self.root.filesystem.open_input_file(self.root.path(*self.steps)) as file:
            reader = self._open(file, options, purpose)
            for batch in read_batches(reader, beside_keys(options, self.keys, reader, plan), purpose, plan, self.start):
                yield with_keys(batch, self.keys, options.kept).numbered_after(self.n_before)

    def _open(self, file: Any, options: Reading, purpose: Purpose) -> CellReader:
        if self.groups is not None:
            return arrow.open_parquet(file, options, purpose, self.groups)
        if self.root.is_local:
            payload = identify(Blob(Path(self.root.path(*self.steps))))
        else:
            payload = identify(spooled(iter(lambda: file.read(8 * CHUNK), b"")))
        return as_granted(replace(allowance.get(), max_body_bytes=math.inf), payload.open, options, purpose)  # No body.

    @contextmanager
    def named(self) -> Iterator[None]:
        """Make any fault that is raised meanwhile name the file."""
        try:
            with self.root.reachable():
                yield
        except Error as problem:
            raise problem.reworded(f"In '{self.root.label(*self.steps)[-200:]}': {problem.detail}") from None


@dataclass(frozen=True)
class Files:
    """The parts of a source, and how to read them."""

    parts: list[Part]
    roots: StorageRoots
    options: Reading
    purpose: Purpose = "features"
    plan: ReadPlan | None = None

    @classmethod
    def named(cls, source: str, roots: StorageRoots | None, options: Reading, purpose: Purpose) -> "Files":
        """Find the files that a path or pattern names."""
        roots = permitted(roots)
        root, pattern = Root.of(source, roots.sources, "source")
        if options.samples_in == "columns" or options.pivot:
            raise InvalidOption("The files of a source must have one row for each sample. Send this table as the body.")
        leave_deadlines()
        with root.reachable():
            files = root.files(pattern)
            if files != [tuple(pattern)]:  # A file that is named in full is meant.
                root.refuse_managed_tables(files)
        if not files:
            root.require_present()
            raise NotFound(f"No file matches the source {quoted(source)}. Check its path, and its letter case.")
        parts = [part for found in map_threads(partial(_split, root, options, purpose), files) for part in found]
        keys = keys_of([part.steps for part in parts])
        parts = [replace(part, keys=its) for part, its in zip(parts, keys, strict=True)]
        return cls(parts or [Part(root, files[0])], roots, options, purpose)

    def first_batch(self) -> Table:
        """Read the first rows of the first file, which settle the features."""
        with self.parts[0].named():
            return next(self.parts[0].batches(self.options, self.purpose, self.plan))

    def read_by(self, plan: ReadPlan) -> "Files":
        """Give the same files, to be read for these columns."""
        return replace(self, plan=replace(plan, options=plan.options.model_copy(update={"pivot": ()})))

    def numbered(self, n_before: int = 0) -> "Files":
        """Number rows without labels on from file to file. That takes a pass over text files."""
        uncounted = replace(self, parts=[part for part in self.parts[:-1] if part.n_rows is None])
        counts, parts = dict(uncounted.map_parts(_count)) if uncounted.parts else {}, []
        for part in self.parts:
            parts.append(replace(part, n_before=n_before - part.start))
            n_before += part.n_rows or counts.get(part.steps, 0)
        return replace(self, parts=parts)

    def map(self, function: Callable[[Iterator[Table]], Result]) -> Iterator[Result]:
        """Apply a function to each part's batches, on threads or on a cluster. Results come in any order."""
        return self.map_parts(partial(_of_batches, function))

    def map_parts(self, function: Callable[[Part, Iterator[Table]], Result]) -> Iterator[Result]:
        """Do as `map` does, for a function that also takes the part."""
        return self.roots.map_parts(partial(_apply, function, self.options, self.purpose, self.plan), self.parts)


def _apply(
    function: Callable[[Part, Iterator[Table]], Result],
    options: Reading,
    purpose: Purpose,
    plan: ReadPlan | None,
    part: Part,
) -> Result:
    with part.named():
        return function(part, part.batches(options, purpose, plan))


def _of_batches(function: Callable[[Iterator[Table]], Result], _: Part, batches: Iterator[Table]) -> Result:
    return function(batches)


def _count(part: Part, batches: Iterator[Table]) -> tuple[tuple[str, ...], int]:
    return part.steps, sum(map(len, batches))


def _has_no_rows(blob: Blob, options: Reading, purpose: Purpose) -> bool:
    """Tell whether a file is blank or only a header, as Spark writes for an empty partition."""
    with suppress(Error):  # Any fault is raised again when the file is read.
        blob = inflated(blob)
        if not any(chunk.strip() for chunk in blob.chunks()):
            return True
        return not any(len(cells.numbers) for cells in identify(blob).open(options, purpose).blocks())
    return False


def _split(root: Root, options: Reading, purpose: Purpose, steps: tuple[str, ...]) -> list[Part]:
    """Give the parts of a file. One with no rows has none."""
    import pyarrow.parquet as pq

    whole = Part(root, steps)
    with whole.named(), root.filesystem.open_input_file(root.path(*steps)) as file:
        if not file.size():
            return []
        if (start_bytes := file.read(4)) != b"PAR1" and not steps[-1].lower().endswith(".parquet"):
            is_small = file.size() <= EMPTY_BYTES
            return [] if is_small and _has_no_rows(Blob(start_bytes + file.read()), options, purpose) else [whole]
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
