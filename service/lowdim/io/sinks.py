"""Writing a result as a new folder of Parquet files, which appears whole or not at all."""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from lowdim.errors import Conflict, InvalidOption, Unavailable, quoted
from lowdim.io.durable import sync
from lowdim.io.roots import Root
from lowdim.io.sources import Files, Part
from lowdim.io.writers import write_arrow
from lowdim.table import Table

FINISHED, MODEL_ID = "_SUCCESS", "lowdim.model_id"
_STAGING = re.compile(r"\.(?P<name>.+)\.partial-[0-9a-f]{8}")


@dataclass(frozen=True)
class Sink:
    """Workers fill a hidden folder. The server, which knows whether the work still stands, gives it its name."""

    root: Root
    steps: tuple[str, ...]
    attempt: str

    @classmethod
    def named(cls, sink: str, roots: dict[str, str]) -> "Sink":
        """Take a path under one of these roots. Nothing is written yet."""
        root, steps = Root.of(sink, roots, "sink")
        if not steps or any(mark in sink for mark in "*?[") or any(map(_STAGING.fullmatch, steps)):
            raise InvalidOption("sink must name a new folder under its root, as in out/scores.")
        return cls(root, tuple(steps), secrets.token_hex(4))

    @property
    def _staging(self) -> tuple[str, ...]:
        return *self.steps[:-1], f".{self.steps[-1]}.partial-{self.attempt}"

    def fill(self, files: Files, apply: Callable[[Table], Table], model_id: str) -> dict[str, Any]:
        """Write what `apply` makes of each batch into the hidden folder, a file for each part, with the model's ID."""
        self.require_new()
        self.discard()  # A task that is stopped begins again, and by then the source may have fewer parts.
        files = files.numbered()
        names = {(part.steps, part.start): f"part-{number:05}.parquet" for number, part in enumerate(files.parts)}
        with self.root.reachable():
            self.root.filesystem.create_dir(self.root.path(*self._staging))
        rows = sum(files.map_parts(partial(self._write_part, names, apply, model_id)))
        return {"sink": self.root.label(*self.steps), "model_id": model_id, "n_files": len(names), "n_rows": rows}

    def _write_part(
        self,
        names: dict[Any, str],
        apply: Callable[[Table], Table],
        model_id: str,
        part: Part,
        batches: Iterator[Table],
    ) -> int:
        counts = []

        def results() -> Iterator[Table]:
            with part.root.reachable():  # Or the sink's root would be blamed for the source's.
                for batch in batches:
                    counts.append(len(batch))
                    yield apply(batch)

        path = self.root.path(*self._staging, names[part.steps, part.start])
        with self.root.reachable():
            with self.root.filesystem.open_output_stream(path) as out:
                write_arrow(results(), out, kind="parquet", metadata={MODEL_ID: model_id})
            if self.root.is_local:
                sync(path)
        return sum(counts)

    def require_new(self) -> None:
        """Refuse a name that exists, or that lies inside a finished sink."""
        root, steps = self.root, self.steps
        with root.reachable():
            if (
                any(root.kind(*steps[:end]) == "File" for end in range(1, len(steps)))
                or root.kind(*steps) != "NotFound"
            ):
                raise self._taken()
            for end in range(1, len(steps)):
                if root.kind(*steps[:end], FINISHED) == "File":
                    outer = quoted(root.label(*steps[:end]))
                    raise Conflict(f"{outer} is finished, and this would add to its rows. Name a folder beside it.")

    def _taken(self) -> Conflict:
        return Conflict(f"{quoted(self.root.label(*self.steps))} exists, and is never overwritten. Name a new folder.")

    def publish(self) -> None:
        """Give the hidden folder its name, and remove those that killed servers left for it."""
        root, filesystem = self.root, self.root.filesystem
        self.require_new()
        with root.reachable():
            filesystem.open_output_stream(root.path(*self._staging, FINISHED)).close()
            if root.is_local:
                self._rename()
            else:
                self._move_files()
            for left in root.children(*self.steps[:-1]):  # By attempts whose server was killed.
                found = _STAGING.fullmatch(left.base_name)
                if found and found["name"] == self.steps[-1]:
                    with suppress(OSError):
                        filesystem.delete_dir(left.path)

    def _rename(self) -> None:
        """The files' names reach the disk before the folder's, and that before the caller is answered."""
        staging = self.root.path(*self._staging)
        sync(staging)
        os.rename(staging, self.root.path(*self.steps))  # Fails if another has filled it since.
        for end in range(len(self.steps)):
            with suppress(PermissionError):  # A folder may let us write, and not read.
                sync(self.root.path(*self.steps[:end]))

    def _move_files(self) -> None:
        """A bucket cannot rename a folder, so a marker that is not Parquet spoils it until the last file is there.

        The marker also claims the name: a writer that finds anything beside its own gives way.
        """
        root, marker = self.root, self.root.path(*self.steps, f"UNFINISHED-{self.attempt}.parquet")
        with root.filesystem.open_output_stream(marker) as file:
            file.write(b"This folder is still being written, or its writer died.\n")
        if len(root.children(*self.steps)) > 1:
            root.filesystem.delete_file(marker)
            raise self._taken()
        for part in reversed(root.children(*self._staging)):
            root.filesystem.move(part.path, root.path(*self.steps, part.base_name))
        root.filesystem.delete_file(marker)

    def discard(self) -> None:
        """Remove the hidden folder. Dask's workers finish the parts that they have begun, so it may take some tries."""
        for _ in range(10):
            with suppress(OSError, Unavailable):
                if self.root.kind(*self._staging) == "NotFound":
                    return
                self.root.filesystem.delete_dir(self.root.path(*self._staging))
