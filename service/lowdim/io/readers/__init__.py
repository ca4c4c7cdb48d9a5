"""The formats that are read. A new one is a file in this package, and a row of `FORMATS` or of `OBJECTS`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lowdim.errors import Error, InvalidOption, MalformedBody, UnsupportedFormat, shorten
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.readers import (
    arff,
    arrays,
    arrow,
    foreign,
    frames,
    gct,
    geo,
    json,
    json_values,
    npy,
    tables,
    text,
    word2vec,
    workbooks,
)
from lowdim.io.readers.sparse import biom2, h5ad, hdf5, market, npz, objects, tenx
from lowdim.io.readers.unwrapping import inflated, out_of_artifact, recoded
from lowdim.spool import Blob

__all__ = ["FORMATS", "OBJECTS", "Format", "Payload", "identify", "inflated", "payload_of"]

Reader = Callable[[Any, Reading, Purpose], CellReader]

LAYOUT_OPTIONS = ("header", "delimiter", "sheet", "decimal", "layer")
_BINARY_TYPE = re.compile(r".*(npy|parquet|arrow|spreadsheetml).*")


@dataclass(frozen=True)
class Format:
    """One kind of file, or of Python object, that holds a table."""

    name: str
    """What messages call it."""
    recognises: Callable[..., bool]
    """Is given a file's first `head_bytes` and its declared media type, or else the object."""
    reader: Reader
    takes: tuple[str, ...] = ()
    """Those of `LAYOUT_OPTIONS` that the reader uses. The others are refused."""
    load: Callable[[Any], Any] = lambda content: content
    """Turns the file's `Blob`, or the object, into the content that the reader is given."""
    is_text: bool = False
    """Whether a declared charset applies."""
    head_bytes: int = 512


def _begins(*signatures: bytes) -> Callable[[bytes, str], bool]:
    return lambda head, media_type: head.startswith(signatures)


def _is_text(head: bytes, media_type: str) -> bool:
    return text.recognises(head, media_type) and not _BINARY_TYPE.fullmatch(media_type)


FORMATS = (
    Format("npy", _begins(b"\x93NUMPY"), npy.read),
    Format("Parquet", _begins(b"PAR1\x15"), arrow.read_parquet, ("decimal",)),
    Format("Arrow", _begins(arrow.FILE_MAGIC, b"\xff\xff\xff\xff"), arrow.read_arrow, ("decimal",)),
    Format("npz", npz.recognises, npz.read),
    Format("xlsx, xls, ods", _begins(*workbooks.SIGNATURES), workbooks.read, ("header", "decimal", "sheet")),
    Format("Matrix Market", market.recognises, market.read, is_text=True),
    Format("JSON", json.recognises, json.read, ("decimal",), load=json.parse, is_text=True),
    Format("GCT", gct.recognises, gct.read, ("decimal",), is_text=True),
    Format("a GEO series matrix", _begins(b"!Series_"), geo.read, ("decimal",), is_text=True),
    Format("ARFF", arff.recognises, arff.read, is_text=True, head_bytes=2**16),
    Format("word2vec text", word2vec.recognises, word2vec.read, is_text=True, head_bytes=2**18),
    Format("CSV or TSV", _is_text, text.read, ("header", "delimiter", "decimal"), is_text=True),
)
"""The first row that recognises a file reads it, so formats with a signature come before those without."""

HDF5_FORMATS = (
    Format("h5ad", h5ad.recognises, h5ad.read, ("layer",)),
    Format("10x's h5", tenx.recognises, tenx.read, ("layer",)),
    Format("BIOM", biom2.recognises, biom2.read),
)
"""These share one signature, so each is given the open file to recognise."""

OBJECTS = (
    Format("a NumPy array", arrays.is_array, arrays.read, load=arrays.of_array),
    Format("a SciPy sparse matrix", objects.is_matrix, objects.read_matrix),
    Format("an AnnData", objects.is_anndata, objects.read_anndata, ("layer",)),
    Format("a list or dict", json_values.recognises, json.read, ("decimal",), load=json_values.document_of),
    Format("a sparse DataFrame", objects.is_frame, objects.read_frame),
    Format("a pandas DataFrame", frames.is_pandas, arrow.read_table, ("decimal",), load=frames.of_pandas),
    Format("an Arrow or Polars table", frames.is_stream, arrow.read_table, ("decimal",), load=frames.of_stream),
    Format("a sparse lowdim Table", objects.is_table, objects.read_table),
    Format("a lowdim Table", tables.recognises, tables.read),
)
"""The first row that recognises a Python object reads it."""

_TAKES = {format.reader: format.takes for format in (*FORMATS, *HDF5_FORMATS, *OBJECTS)}


@dataclass(slots=True)
class Payload:
    """One table that is not read yet, and the reader that it needs."""

    content: Any
    reader: Reader

    @property
    def is_json(self) -> bool:
        """Tell whether `content` is a `json.Document`."""
        return self.reader is json.read

    @property
    def takes(self) -> tuple[str, ...]:
        """Name those of `LAYOUT_OPTIONS` that its format uses."""
        return _TAKES[self.reader]

    def open(self, options: Reading, purpose: Purpose = "features") -> CellReader:
        """Open the table for reading. It may be opened more than once."""
        return self.reader(self.content, options, purpose)

    def open_for(self, options: Reading, plan: ReadPlan, purpose: Purpose = "features") -> CellReader:
        """Open the table for a model. The fit's options apply where they suit it, and the caller's own always do."""
        self.refuse_unused(options)
        if self.reader is text.read:
            return text.read(self.content, options, purpose, plan)
        if self.reader is workbooks.read:
            return workbooks.read(self.content, options, purpose, plan)
        if plan.options.layer and not options.layer and self.reader in (h5ad.read, objects.read_anndata):
            options = options.model_copy(update={"layer": plan.options.layer})
        if plan.id_column and not options.id_column:  # So that its cells are kept as written, if it is there.
            options = options.model_copy(update={"id_column": plan.id_column})
        return self.open(options, purpose)

    def refuse_unused(self, options: Reading) -> None:
        """Refuse any of `LAYOUT_OPTIONS` that is set, and that this format does not use."""
        for name in LAYOUT_OPTIONS:
            if getattr(options, name) is not None and name not in self.takes:
                raise InvalidOption(f"The option {name} has no effect on a table of this format. Leave it out.")


def identify(blob: Blob, media_type: str = "", charset: str = "") -> Payload:
    """Give the payload of a file, whose format is told by its first bytes, and only then by its declared type."""
    if blob.data[:1] in (b"{", b"[") and json.recognises(blob.data[:512], media_type):  # No signature begins so.
        return Payload(json.parse(recoded(blob, charset)), json.read)
    blob = out_of_artifact(inflated(blob))
    head = blob.data[:512]
    if head.startswith(hdf5.SIGNATURE):
        return _of_hdf5(blob)
    if not any(format.recognises(head, media_type) for format in FORMATS if not format.is_text):
        blob = recoded(blob, charset)
    foreign.refuse(blob.data[:512])
    for format in FORMATS:
        if format.recognises(blob.data[: format.head_bytes], media_type):
            return Payload(format.load(blob), format.reader)
    raise _unrecognised(media_type)


def _of_hdf5(blob: Blob) -> Payload:
    hdf5.require_sound_heaps(blob)
    with hdf5.opened(blob) as file:
        for format in HDF5_FORMATS:
            if format.recognises(file):
                return Payload(blob, format.reader)
        raise foreign.hdf5(file.names(""))


def payload_of(value: object) -> Payload:
    """Give the payload of a path, of a file's bytes, or of any of `OBJECTS`. Reading it never changes the value."""
    if isinstance(value, str | os.PathLike):
        return identify(Blob(Path(os.fsdecode(value))))
    if isinstance(value, bytes | bytearray | memoryview):
        return identify(Blob(bytes(value)))
    for kind in OBJECTS:
        if kind.recognises(value):
            return Payload(kind.load(value), kind.reader)
    raise UnsupportedFormat(
        f"An object of the type {type(value).__name__} is not a table. Pass a path, bytes, {_names(OBJECTS)}."
    )


def _unrecognised(media_type: str) -> Error:
    if _BINARY_TYPE.fullmatch(media_type):
        return MalformedBody(f"The body is not the {shorten(media_type)} it is said to be. Send it with --data-binary.")
    return UnsupportedFormat(
        f"The body is of an unknown type, or is text with control bytes in it. Send {_names(FORMATS + HDF5_FORMATS)}."
    )


def _names(formats: tuple[Format, ...]) -> str:
    *others, last = (format.name for format in formats)
    return f"{', '.join(others)}, or {last}"
