"""Writing a result as a new folder of Parquet files, which appears whole or not at all."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from lowdim.errors import Conflict, InvalidOption, quoted
from lowdim.formats.writers import write_arrow
from lowdim.models.features import Expected
from lowdim.operations.roots import Root
from lowdim.operations.sources import Files, Part
from lowdim.table import Table

UNFINISHED = "UNFINISHED.parquet"  # Not Parquet, so that a reader of the folder fails while it is there.


def write(files: Files, expected: Expected, apply: Callable[[Table], Table], sink: str) -> dict[str, Any]:
    root, steps = Root.of(sink, files.places.sinks, "sink")
    if not steps or any(mark in sink for mark in "*?["):
        raise InvalidOption("sink must name a new folder under its root, as in out/scores.")
    prefix = f".{steps[-1]}.partial-"
    staging = (*steps[:-1], prefix + secrets.token_hex(4))
    with root.reachable():
        _require_new(root, steps)
        files = files.counted()
        names = {(part.steps, part.start): f"part-{number:05}.parquet" for number, part in enumerate(files.parts)}
        root.filesystem.create_dir(root.path(*staging))
        try:
            rows = sum(files.map(expected, partial(_write_part, root, staging, names, apply)))
            _publish(root, staging, steps)
        finally:
            with suppress(OSError):
                root.filesystem.delete_dir(root.path(*staging))
        for left in root.children(*steps[:-1]):  # By attempts that were cancelled or killed.
            if left.base_name.startswith(prefix):
                root.filesystem.delete_dir(left.path)
    return {"sink": root.label(*steps), "n_files": len(names), "n_rows": rows}


def _write_part(
    root: Root,
    folder: tuple[str, ...],
    names: dict[tuple[tuple[str, ...], int], str],
    apply: Callable[[Table], Table],
    part: Part,
    batches: Iterator[Table],
) -> int:
    counts = []

    def results() -> Iterator[Table]:
        for batch in batches:
            counts.append(len(batch))
            yield apply(batch)

    path = root.path(*folder, names[part.steps, part.start])
    with root.filesystem.open_output_stream(path) as out:
        write_arrow(results(), out, parquet=True)
    if root.is_local:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
    return sum(counts)


def _require_new(root: Root, steps: list[str]) -> None:
    if root.kind(*steps) != "NotFound" or any(root.kind(*steps[:end]) == "File" for end in range(1, len(steps))):
        raise Conflict(f"{quoted(root.label(*steps))} exists, and is never overwritten. Name a new folder.")


def _publish(root: Root, staging: tuple[str, ...], steps: list[str]) -> None:
    filesystem = root.filesystem
    filesystem.open_output_stream(root.path(*staging, "_SUCCESS")).close()
    _require_new(root, steps)
    if root.is_local:
        os.rename(root.path(*staging), root.path(*steps))  # Fails if another has filled the folder meanwhile.
        return
    with filesystem.open_output_stream(root.path(*steps, UNFINISHED)) as marker:  # A bucket cannot rename a folder.
        marker.write(b"This folder is still being written, or its writer died.\n")
    for file in reversed(root.children(*staging)):
        filesystem.move(file.path, root.path(*steps, file.base_name))
    filesystem.delete_file(root.path(*steps, UNFINISHED))
