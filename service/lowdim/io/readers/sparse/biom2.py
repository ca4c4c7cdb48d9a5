"""BIOM 2: an HDF5 file with observations in rows and samples in columns."""

from lowdim.io.annotated import Annotated, Side
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers import json_text
from lowdim.io.readers.sparse import biom, building, hdf5
from lowdim.io.readers.sparse.hdf5 import File, of_length, texts
from lowdim.spool import Blob
from lowdim.table import Column


def recognises(file: File) -> bool:
    """Tell whether a file has BIOM's two groups."""
    return "observation/ids" in file and "sample/ids" in file


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open the table. Of the two copies of its matrix, the one that lies sample by sample is read."""
    with hdf5.opened(blob) as file:
        shape = building.admitted([len(file["observation/ids"]), len(file["sample/ids"])])

    def annotated() -> Annotated:
        with hdf5.opened(blob) as file:
            matrix = file.sparse("sample/matrix", shape, "csc")
            return Annotated(matrix, _side(file, "observation", shape[0]), _side(file, "sample", shape[1]), "columns")

    return CellReader.of_matrix("biom", shape[::-1], annotated)


def _side(file: File, axis: str, count: int) -> Side:
    labels, path = file.labels(f"{axis}/ids", count), f"{axis}/metadata"
    if path in file and not file.is_group(path):  # Version 2.0 holds it as JSON.
        records = json_text.loads(texts(file.array(path).ravel())[0].encode())
        return Side(labels, biom.metadata_of(of_length(records or [None] * count, count, path), axis))
    names = file.names(path)
    return Side(labels, {name.replace("@@SLASH@@", "/"): _column(file, f"{path}/{name}", count) for name in names})


def _column(file: File, path: str, count: int) -> Column:
    values = of_length(file.array(path), count, path)
    return biom.column_of(list(map(texts, values)) if values.ndim == 2 else texts(values))
