"""Which of several files is the table, and which are its metadata and its tree. Only their content tells."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from lowdim.errors import Error, InvalidTable, MalformedBody, UnsupportedFormat
from lowdim.io import lists
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers import LAYOUT_OPTIONS, Payload, identify, newick, workbooks
from lowdim.io.readers.sparse import h5ad, market
from lowdim.io.reading import read_whole
from lowdim.io.schema import Columns
from lowdim.labels import Labels, are_names
from lowdim.methods.summary import Record
from lowdim.resources import leave_event_loop
from lowdim.spool import Blob

Part = Literal["data", "metadata", "feature_metadata", "tree"]

MOST_KEY_COLUMNS = 5
_UNREADABLE = (InvalidTable, MalformedBody, UnsupportedFormat)
_WAYS_TO_OPEN: list[tuple[Reading, Purpose]] = [(Reading(), "distances"), (Reading(header=True), "features")]


class FileFacts(Record):
    """What one file is for, and what there is to choose in it."""

    part: Part | None = Field(description="The name to send it under. Null if it does not go with the table.")
    unused_options: list[str] = Field(description="The reading options that its format does not take.")
    sheets: list[str] = Field(description="A workbook's sheets, for `sheet`.")
    layers: list[str] = Field(description="An h5ad's matrices, for `layer`.")


class FileParts(Record):
    """The files of a request, in their order."""

    files: list[FileFacts]


@dataclass(frozen=True)
class _Outline:
    """A table's size and the labels along its two sides, as the file has them."""

    payload: Payload
    reader: CellReader
    shape: tuple[int, int]
    rows: set[str]
    columns: set[str]
    weight: float
    """How much it looks like the table to analyse: its numbers count for it, and its text against."""

    def describes(self, labels: set[str]) -> bool:
        """Tell whether the rows have at least half of these labels, or these labels half of the rows."""
        return 2 * len(self.rows & labels) >= max(2, min(self.shape[0], len(labels)))


def file_parts(blobs: Sequence[Blob]) -> FileParts:
    """Tell the files apart. A lone file that is no tree is the table."""
    leave_event_loop()
    trees = [at for at, blob in enumerate(blobs) if newick.recognises(blob)]
    parts: dict[int, Part] = {trees[0]: "tree"} if trees else {}
    payloads = {at: _payload(blob) for at, blob in enumerate(blobs) if at not in trees}
    if len(payloads) > 1:
        outlines = {at: outline for at, payload in payloads.items() if payload and (outline := _outline(payload))}
        parts |= _parts_of_tables(outlines) if outlines else {}
    if payloads and "data" not in parts.values():
        parts[min(payloads)] = "data"
    return FileParts(files=[_facts(parts.get(at), payloads.get(at)) for at in range(len(blobs))])


def _payload(blob: Blob) -> Payload | None:
    with suppress(*_UNREADABLE):
        return identify(blob)
    return None


def _facts(part: Part | None, payload: Payload | None) -> FileFacts:
    sheets, layers = [], []
    with suppress(*_UNREADABLE):
        if payload and payload.reader is workbooks.read:
            sheets = workbooks.sheet_names(payload.content)
        if payload and payload.reader is h5ad.read:
            layers = h5ad.layer_names(payload.content)
    unused = [name for name in LAYOUT_OPTIONS if payload and name not in payload.takes]
    return FileFacts(part=part, unused_options=unused, sheets=sheets, layers=layers)


def _outline(payload: Payload) -> _Outline | None:
    """Outline a file, in the first way that it can be opened. Its preview is what states its faults."""
    for options, purpose in _WAYS_TO_OPEN:
        with suppress(*_UNREADABLE):
            reader = payload.open(options, purpose)
            return _of_matrix(payload, reader) if reader.annotated else _of_cells(payload, reader)
    return None


def _of_matrix(payload: Payload, reader: CellReader) -> _Outline:
    assert reader.annotated is not None
    whole = reader.annotated()
    whole = whole.turned() if whole.samples_in == "columns" else whole
    rows, columns = _names(whole.rows.labels), _names(whole.columns.labels)
    columns |= {str(name) for name in whole.columns.metadata.get("gene_ids", ())}
    return _Outline(payload, reader, whole.matrix.shape, rows, columns, float("inf"))


def _of_cells(payload: Payload, reader: CellReader) -> _Outline:
    profile = Columns(reader.whole())
    wordy = [at for at in range(1, profile.n_columns) if 2 * profile.n_texts[at] > profile.n_rows]
    keys = {label for at in [0, *wordy][:MOST_KEY_COLUMNS] for label in profile.written(at) if label}
    n_numbers = profile.n_columns - 1 - len(wordy)
    weight = profile.n_rows * n_numbers**2 / profile.n_columns
    rows, columns = keys | _names(profile.cells.index), _names(profile.cells.names)
    return _Outline(payload, reader, (profile.n_rows, profile.n_columns), rows, columns, weight)


def _names(labels: Labels | None) -> set[str]:
    return set(labels) if labels and are_names(labels) else set()


def _parts_of_tables(outlines: dict[int, _Outline]) -> dict[int, Part]:
    """Take the weightiest as the table. Each other part goes to the first file that suits it."""
    main = max(outlines, key=lambda at: outlines[at].weight)
    table, others = outlines[main], {at: other for at, other in outlines.items() if at != main}
    sides = {at: side for at, other in others.items() if (side := _side_described(table, other))}
    of_columns = [others[at] for at, side in sides.items() if side == "columns"]
    is_turned = _is_turned(table, of_columns, are_alone=len(of_columns) == len(sides))
    places: dict[Part, int] = {"data": main}
    for at, side in sides.items():
        places.setdefault("metadata" if (side == "columns") == is_turned else "feature_metadata", at)
    return {at: part for part, at in places.items()}


def _side_described(table: _Outline, other: _Outline) -> str | None:
    """Give the side of the table that another has a row for: by its labels, or else by its length."""
    if 2 * len(other.columns & table.columns) > max(2, len(other.columns)):
        return None  # It is another table of the same kind.
    if other.describes(table.columns) and not other.describes(table.rows):
        return "columns"
    if other.describes(table.rows):
        return "rows"
    lengths = {"rows": table.shape[0]} | ({} if table.columns else {"columns": table.shape[1]})
    for side, length in lengths.items():
        is_bare_list = other.shape == (length - 1, 1)  # Its first item was taken for a header.
        if other.shape[0] == length or is_bare_list or lists.headerless(other.payload, [length], "features"):
            return side
    return None


def _is_turned(table: _Outline, of_columns: list[_Outline], *, are_alone: bool) -> bool:
    """Tell whether the samples are the columns, by the files that describe those, or else as the table is read alone.

    `are_alone` says that no file describes the rows.
    """
    if table.reader.annotated and table.reader.format != market.FORMAT:
        return False
    if of_columns and (are_alone or any(_lists_samples(other, table) for other in of_columns)):
        return True
    try:
        return read_whole(table.reader, Reading()).read_as.samples_in == "columns"
    except Error as error:
        return {"samples_in": "columns"} in error.fixes[:1]


def _lists_samples(other: _Outline, table: _Outline) -> bool:
    """Tell whether a file has a column that is named for samples, or is a bare list of barcodes."""
    is_named = any("sample" in name.lower() for name in other.columns)
    return is_named or lists.headerless(other.payload, table.shape, "samples") is not None
