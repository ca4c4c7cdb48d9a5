"""What `scipy.sparse.save_npz` writes, and a NumPy archive of one matrix. Nothing is unpickled."""

import lzma
import re
import zipfile
import zlib

from lowdim.errors import MalformedBody
from lowdim.io.annotated import Annotated
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers import arrays, foreign, npy
from lowdim.io.readers.sparse import building
from lowdim.matrix import Array, Sparse
from lowdim.resources import expect, leave_event_loop, reserve
from lowdim.spool import Blob

_FORMAT = re.compile(rb"\n(csr|csc|coo|bsr|dia)\Z")
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError, ValueError)


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether a file is a zip archive whose first member is an npy file."""
    return head.startswith(b"PK\x03\x04") and head[30 : 30 + int.from_bytes(head[26:28], "little")].endswith(b".npy")


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open the archive's matrix."""
    members = _members(blob)
    if len(members) == 1:
        if (array := npy.array_of(Blob(next(iter(members.values()))))).ndim != 2:
            raise foreign.container(members)
        return arrays.reader_of(array, "npz", purpose, release=lambda: None)
    format = _FORMAT.search(members.pop("format.npy").replace(b"\0", b""))
    parts = {name.removesuffix(".npy"): npy.array_of(Blob(content)) for name, content in members.items()}
    try:
        return CellReader.of_annotated("npz", Annotated.of(_matrix(format[1].decode() if format else "", parts)))
    except KeyError as lacking:
        raise building.invalid(f"the archive lacks its {lacking.args[0]}") from None


def _members(blob: Blob) -> dict[str, bytes]:
    leave_event_loop()
    try:
        with blob.open() as file, zipfile.ZipFile(file) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            if len(sizes) != 1 and not sizes.keys() >= {"format.npy", "shape.npy", "data.npy"}:
                raise foreign.container(sizes)
            reserve(2.5 * sum(sizes.values()))
            expect(cells=4 * sum(sizes.values()))
            return {name: archive.open(name).read(size) for name, size in sizes.items()}
    except _DAMAGE:
        raise MalformedBody("The npz file is damaged or cut short. Send it whole, with --data-binary.") from None


def _matrix(format: str, parts: dict[str, Array]) -> Sparse:
    data = parts["data"]
    shape = building.admitted(parts["shape"], sum(part.nbytes for part in parts.values()) + 24 * data.size)
    match format:
        case "csr" | "csc":
            return building.from_compressed(shape, data, parts["indices"], parts["indptr"], format, owned=False)
        case "coo" if "coords" in parts and parts["coords"].shape[:1] == (2,):
            return building.from_entries(shape, parts["coords"][0], parts["coords"][1], data)
        case "coo":
            return building.from_entries(shape, parts["row"], parts["col"], data)
        case "bsr":
            return building.from_blocks(shape, data, parts["indices"], parts["indptr"])
        case "dia":
            return building.from_diagonals(shape, data, parts["offsets"])
    raise building.invalid("its format must be csr, csc, coo, bsr or dia")
