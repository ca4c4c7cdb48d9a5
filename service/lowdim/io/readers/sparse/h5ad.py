"""anndata's h5ad: cells in rows, with `obs` about them and `var` about the genes. Layouts before 0.8 are read too."""

import numpy as np

from lowdim.errors import InvalidOption, InvalidTable, listed, quoted
from lowdim.io.annotated import Annotated, Side
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers.sparse import building, hdf5
from lowdim.io.readers.sparse.hdf5 import File, as_column, of_length, texts
from lowdim.labels import as_labels, take
from lowdim.matrix import Array
from lowdim.spool import Blob
from lowdim.table import Column, as_text


def recognises(file: File) -> bool:
    """Tell whether a file is an AnnData. muon's files have the same members, beside `mod`."""
    return "obs" in file and "var" in file and "mod" not in file


def chosen_layer(choice: str | None, layers: list[str]) -> str:
    """Give the layer that the caller named, or else X. `layers` are all that there are."""
    if (choice or "X") in layers:
        return choice or "X"
    cure = f"Set layer to one of {listed(layers)}." if layers else "Write it with its matrix."
    detail = f"The AnnData has no matrix {quoted(choice or 'X')}. {cure}"
    raise (InvalidOption if choice else InvalidTable)(detail, fixes=[{"layer": name} for name in layers[:12]])


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open X, or the layer that the options name."""
    with hdf5.opened(blob) as file:
        layers = _layers(file)
        path, var = layers[chosen_layer(options.layer, list(layers))]
        is_sparse = file.is_group(path)
        shape = building.admitted(file.attribute(path, "shape", "h5sparse_shape") if is_sparse else file[path].shape)

    def annotated() -> Annotated:
        with hdf5.opened(blob) as file:
            matrix = file.sparse(path, shape, _format(file, path)) if is_sparse else file.floats(path)
            return Annotated(matrix, _side(file, "obs", shape[0]), _side(file, var, shape[1]))

    return CellReader.of_matrix("h5ad", shape, annotated, is_sparse=is_sparse)


def layer_names(blob: Blob) -> list[str]:
    """Name the matrices that `layer` can choose."""
    with hdf5.opened(blob) as file:
        return list(_layers(file))


def _layers(file: File) -> dict[str, tuple[str, str]]:
    """Give the path of each matrix, and that of its genes."""
    own = {"X": ("X", "var"), "raw": ("raw.X", "raw.var") if "raw.X" in file else ("raw/X", "raw/var")}
    there = {name: paths for name, paths in own.items() if paths[0] in file and _encoding(file, paths[0]) != "null"}
    return there | {name: (f"layers/{name}", "var") for name in file.names("layers")}


def _encoding(file: File, path: str) -> str:
    return str(file.attribute(path, "encoding-type", "h5sparse_format"))


def _format(file: File, path: str) -> str:
    if (format := _encoding(file, path).removesuffix("_matrix")) not in ("csr", "csc"):
        raise building.invalid("its encoding must be csr_matrix or csc_matrix")
    return format


def _side(file: File, path: str, count: int) -> Side:
    if file.is_group(path):
        index = file.attribute(path, "_index") or "_index"
        order = file.attribute(path, "column-order")
        names = [] if order is None else texts(np.atleast_1d(order))
        columns = {name: _column(file, path, name) for name in [index, *names]}
    else:
        records = file.array(path)
        columns = {name: _field(file, name, records[name]) for name in records.dtype.names or ()}
        index = next(iter(columns), "index")
    for name, column in columns.items():
        of_length(column, count, f"{path}/{name}")
    labels = [label or "" for label in as_text(columns.pop(index))]
    return Side(as_labels(labels), columns)


def _column(file: File, frame: str, name: str) -> Column:
    path = f"{frame}/{name}"
    if f"{path}/codes" in file:
        return _categories(file, _column(file, path, "categories"), file.array(f"{path}/codes"))
    if f"{path}/mask" in file:
        values, mask = as_column(file.array(f"{path}/values")), file.array(f"{path}/mask").astype(bool)
        if isinstance(values, list):
            return [None if is_missing else text for text, is_missing in zip(values, mask.tolist(), strict=True)]
        return np.where(mask, np.nan, values)
    if (categories := f"{frame}/__categories/{name}") in file:
        return _categories(file, as_column(file.array(categories)), file.array(path))
    if (values := file.array(path)).ndim != 1:
        raise building.invalid(f"{quoted(path)} must be one column")
    return as_column(values)


def _field(file: File, name: str, values: Array) -> Column:
    """Give a column of the records that anndata wrote before 0.7."""
    path = f"uns/{name}_categories"
    return _categories(file, as_column(file.array(path)), values) if path in file else as_column(values)


def _categories(file: File, categories: Column, codes: Array) -> Column:
    """Give each code's category, as text even if it is a number. The code −1 is a missing one."""
    file.admit(16 * codes.size)
    named: Column = take([*as_text(categories), None], np.maximum(codes.astype(np.intp), -1))
    return named
