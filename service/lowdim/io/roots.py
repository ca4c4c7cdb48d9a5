"""Folders and buckets that the operator named. Callers give only a path under one, and cannot leave it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from lowdim.errors import FULL_DISK, Forbidden, InvalidOption, listed, quoted
from lowdim.io.root_failures import NO_BUCKET, failure_of, lasting


@cache
def _open(name: str, uri: str) -> tuple[Any, str]:
    import pyarrow.fs

    try:
        filesystem, base = (
            pyarrow.fs.FileSystem.from_uri(uri) if uri.startswith("s3://") else (pyarrow.fs.LocalFileSystem(), uri)
        )
    except ValueError:  # Its message quotes the URL, which may hold a key.
        raise lasting(name, "has a URL that cannot be used", "its URL is malformed, or has an unknown option") from None
    return filesystem, base.rstrip("/")


def _is_bookkeeping(entry: Any) -> bool:
    """Tell whether an entry is hidden, or is a marker such as `_SUCCESS` or Hadoop's `2026_$folder$`."""
    name: str = entry.base_name
    is_partition = "=" in name and not entry.is_file
    return name.startswith(".") or (name.startswith("_") and not is_partition) or name.endswith("_$folder$")


@dataclass(frozen=True)
class StorageRoots:
    """The roots that may be read and written, by name, and the way that work is spread over their files."""

    sources: dict[str, str]
    sinks: dict[str, str]
    map_parts: Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

    def only(self, names: frozenset[str] | None) -> "StorageRoots":
        """Give the roots of these names, or for None all."""
        if names is None:
            return self
        sources, sinks = (
            {name: uri for name, uri in roots.items() if name in names} for roots in (self.sources, self.sinks)
        )
        return StorageRoots(sources, sinks, self.map_parts)


def permitted(roots: StorageRoots | None) -> StorageRoots:
    """Give the roots, unless the caller may use none."""
    if roots is None:
        raise Forbidden("source needs a key that may write. With this key, send the rows themselves.")
    return roots


@dataclass(frozen=True)
class Root:
    """One named folder or bucket. A place under it is given as its steps, such as ("2026", "a.parquet")."""

    name: str
    uri: str

    @classmethod
    def of(cls, path: str, roots: dict[str, str], option: str) -> tuple["Root", list[str]]:
        """Give the root that a path such as `lake/2026/*.parquet` begins with, and the steps after it."""
        name, *steps = path.rstrip("/").split("/")
        if name not in roots:
            raise InvalidOption(
                f"{option} must begin with the name of a root in LOWDIM_{option.upper()}S, as in lake/2026. "
                f"This server has: {listed(list(roots))}."
            )
        if any(step in ("", ".", "..") or "\\" in step or len(step.encode()) > 200 for step in steps):
            raise InvalidOption(f"{option} must be a plain path under its root, with no empty, . or .. steps.")
        return cls(name, roots[name]), steps

    @property
    def filesystem(self) -> Any:
        """Give the PyArrow filesystem that reaches it."""
        return _open(self.name, self.uri)[0]

    @property
    def is_local(self) -> bool:
        """Tell whether it is a folder, and no bucket."""
        return not self.uri.startswith("s3://")

    def path(self, *steps: str) -> str:
        """Give a place's path in the filesystem, unless a link leads it out of the root."""
        base = _open(self.name, self.uri)[1]
        path = "/".join([base, *steps])
        if self.is_local and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(base)):
            raise Forbidden(f"{quoted(self.label(*steps))} is a link that leads out of its root.")
        return path

    def label(self, *steps: str) -> str:
        """Give a place's path as callers write it."""
        return "/".join([self.name, *steps])

    def kind(self, *steps: str) -> str:
        """Tell what is at a place: File, Directory, NotFound or Unknown."""
        return str(self.filesystem.get_file_info(self.path(*steps)).type.name)

    def children(self, *steps: str) -> list[Any]:
        """List a folder's entries by name, as PyArrow's `FileInfo`."""
        from pyarrow.fs import FileSelector

        found = self.filesystem.get_file_info(FileSelector(self.path(*steps), allow_not_found=True))
        return sorted(found, key=lambda info: info.base_name)

    def files(self, pattern: list[str]) -> list[tuple[str, ...]]:
        """List the files that match a pattern, by name, and each once however many links lead to it."""
        found = sorted(self._glob(pattern), reverse=True)
        return sorted({self._real(*steps): steps for steps in found}.values())

    def require_present(self) -> None:
        """Raise if the folder or bucket itself is missing, which otherwise looks like an empty one."""
        if self.is_local:
            if not os.path.exists(self.uri):
                raise lasting(self.name, "names a folder that does not exist", f"{self.uri} does not exist")
            return
        bucket = self.path().partition("/")[0]
        with suppress(OSError):  # A key may be allowed a prefix, and not to ask about the bucket.
            if self.filesystem.get_file_info(bucket).type.name == "NotFound":
                raise lasting(self.name, NO_BUCKET, f"the bucket {bucket} does not exist")

    def refuse_managed_tables(self, files: list[tuple[str, ...]]) -> None:
        """Refuse files of a table with a log. Its folder also holds deleted and replaced rows."""
        for folder in sorted({steps[:end] for steps in files for end in range(len(steps))}):
            if kind := self._table_format(folder):
                raise InvalidOption(
                    f"{quoted(self.label(*folder))} is {kind} table, whose folder also holds deleted and replaced "
                    "rows. Export its current rows as plain Parquet, and name that folder."
                )

    def _table_format(self, folder: tuple[str, ...]) -> str | None:
        for name, kind in (("_delta_log", "a Delta"), (".hoodie", "a Hudi")):
            if self.kind(*folder, name) == "Directory":
                return kind
        manifests = self.children(*folder, "metadata") if self.kind(*folder, "metadata") == "Directory" else []
        return "an Iceberg" if any(".metadata.json" in file.base_name for file in manifests) else None

    def _real(self, *steps: str) -> str:
        return os.path.realpath(self.path(*steps)) if self.is_local else self.path(*steps)

    def _glob(self, pattern: list[str], *steps: str, kind: str = "Directory") -> Iterator[tuple[str, ...]]:
        """Give the matching files. A folder stands for all under it. Wildcards skip what holds no rows."""
        if kind != "Directory":
            if kind == "File" and not pattern:
                yield steps
            return
        first, *rest = pattern or ["*"]
        if not any(mark in first for mark in "*?["):
            yield from self._glob(rest, *steps, first, kind=self.kind(*steps, first))
            return
        if first == "**":
            yield from self._glob(rest or ["*"], *steps)
        for child in self.children(*steps):
            if _is_bookkeeping(child) or not fnmatchcase(child.base_name, first):
                continue
            if child.is_file or all(
                self._real(*steps, child.base_name) != self._real(*steps[:end]) for end in range(len(steps) + 1)
            ):
                yield from self._glob(pattern if first == "**" else rest, *steps, child.base_name, kind=child.type.name)

    @contextmanager
    def reachable(self) -> Iterator[None]:
        """Turn a failure of the filesystem into `PeerFailure`."""
        try:
            yield
        except OSError as error:
            if error.errno in FULL_DISK:  # A full disk has an answer of its own.
                raise
            raise failure_of(self.name, error) from None
