"""What the folders of Hive and Spark say about their rows, in names such as `year=2026`."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from lowdim.io.cells import CellReader
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.labels import Labels, present, split_choices
from lowdim.table import Column, Table

Keys = tuple[tuple[str, str | None], ...]
"""The name and value of each partition key."""

_MISSING = ("__HIVE_DEFAULT_PARTITION__", "")


def keys_of(files: Sequence[tuple[str, ...]]) -> list[Keys]:
    """Give each file's keys. All get the same names, with no value where a file's path lacks one."""
    found = [_keys(steps[:-1]) for steps in files]
    names = dict.fromkeys(name for keys in found for name in keys)
    return [tuple((name, keys.get(name)) for name in names) for keys in found]


def _keys(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder[1:])
    return {unquote(name): None if value in _MISSING else unquote(value) for name, value in pairs if name}


def beside_keys(options: Reading, keys: Keys, reader: CellReader, plan: ReadPlan | None) -> Reading:
    """Give the options for a file under these keys. Some writers keep a key in the file too, where it is no feature."""
    if not keys:
        return options
    names = [name for name, _ in keys]
    columns = () if reader.annotated else next(reader.blocks()).names or ()
    taken = {options.id_column, *split_choices(options.features, columns), *(plan.features if plan else ())}
    given = [name for name in split_choices(options.metadata_columns, [*columns, *names]) if name not in names]
    held = [name for name in names if name in columns and name not in taken]
    update = {"metadata_columns": (*given, *held)}
    if options.kept:
        in_folders = set(names) - set(columns)
        kept = split_choices(options.kept, [*columns, *names])
        update["keep_columns"] = tuple(name for name in kept if name not in in_folders)
    return options.model_copy(update=update)


def with_keys(table: Table, keys: Keys, kept: Labels = ()) -> Table:
    """Give a file's rows with its keys as metadata, unless they have columns of those names."""
    added: dict[str, Column] = {
        name: [value] * len(table) for name, value in keys if name not in table.metadata and name not in table.columns
    }
    if chosen := [list(added)[at] for at in present(kept, list(added))]:
        table = replace(table, kept=(table.kept or {}) | {name: added[name] for name in chosen})
    return replace(table, metadata=table.metadata | added) if added else table
