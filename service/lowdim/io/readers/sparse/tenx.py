"""Cell Ranger's h5: genes in rows and cells in columns, under `matrix`, or before version 3 under a genome's name."""

from collections.abc import Mapping

from lowdim.errors import InvalidOption, InvalidTable, listed
from lowdim.io.annotated import Annotated, Side
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers.sparse import building, hdf5
from lowdim.io.readers.sparse.hdf5 import File
from lowdim.spool import Blob
from lowdim.table import Column


def recognises(file: File) -> bool:
    """Tell whether a file has a matrix with barcodes."""
    return bool(_matrices(file))


def _matrices(file: File) -> list[str]:
    return [name for name in file.names("") if f"{name}/barcodes" in file and f"{name}/indptr" in file]


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open the matrix. Where an old file has one for each genome, `layer` names it."""
    with hdf5.opened(blob) as file:
        path = _chosen(_matrices(file), options.layer)
        shape = building.admitted(file.array(f"{path}/shape"))

    def annotated() -> Annotated:
        with hdf5.opened(blob) as file:
            cells = Side(file.labels(f"{path}/barcodes", shape[1]))
            return Annotated(file.sparse(path, shape, "csc"), _features(file, path, shape[0]), cells, "columns")

    return CellReader.of_matrix("10x", shape[::-1], annotated)


def _chosen(matrices: list[str], layer: str | None) -> str:
    if len(matrices) == 1 and layer is None:
        return matrices[0]
    if layer is not None and layer in matrices:
        return layer
    if len(matrices) == 1:
        raise InvalidOption("This 10x file has one matrix, so the option layer has no effect. Leave it out.")
    raise InvalidTable(
        f"This 10x file has a matrix for each of the genomes {listed(matrices)}. Name one in layer.",
        fixes=[{"layer": name} for name in matrices[:12]],
    )


def _features(file: File, path: str, count: int) -> Side:
    if not file.is_group(group := f"{path}/features"):
        return features_of(file.labels(f"{path}/genes", count), file.labels(f"{path}/gene_names", count), {})
    names = [name for name in file.names(group) if name not in ("id", "name") and not name.startswith("_")]
    paths = {name: f"{group}/{name}" for name in names if getattr(file[f"{group}/{name}"], "shape", ()) == (count,)}
    others = {name: hdf5.as_column(file.array(path)) for name, path in paths.items()}
    return features_of(file.labels(f"{group}/id", count), file.labels(f"{group}/name", count), others)


def features_of(ids: list[str], symbols: list[str], others: Mapping[str, Column]) -> Side:
    """Label features by their symbols, as scanpy and Seurat do, and keep their IDs under scanpy's name for them."""
    labels = [symbol or identifier for symbol, identifier in zip(symbols, ids, strict=True)]
    return Side(labels, {"gene_ids": list(ids), **others}, are_10x_features=True)
