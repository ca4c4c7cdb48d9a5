"""Python's own sparse tables: those of SciPy, pandas and anndata, and a sparse `Table` that is passed back in."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from lowdim.errors import UnsupportedFormat
from lowdim.io.annotated import Annotated, Side
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers import arrays, frames
from lowdim.io.readers.sparse.building import admitted, of_scipy
from lowdim.io.readers.sparse.h5ad import chosen_layer
from lowdim.labels import as_labels
from lowdim.table import Column, Table


def is_matrix(value: object) -> bool:
    """Tell whether a value is a SciPy sparse matrix or array."""
    return bool(issparse(value))


def read_matrix(matrix: Any, options: Reading, purpose: Purpose) -> CellReader:
    """Open a SciPy matrix."""
    return CellReader.of_annotated("sparse", Annotated.of(of_scipy(matrix)))


def is_table(value: object) -> bool:
    """Tell whether a value is a sparse `Table`."""
    return isinstance(value, Table) and issparse(value.values)


def read_table(table: Table, options: Reading, purpose: Purpose) -> CellReader:
    """Open a sparse table."""
    samples, features = Side(table.index, table.metadata), Side(table.columns, table.feature_metadata)
    return CellReader.of_annotated("table", Annotated(of_scipy(table.values), samples, features))


def is_frame(value: Any) -> bool:
    """Tell whether a value is a pandas DataFrame whose columns are all sparse numbers, with zeros left out."""
    if not (frames.is_pandas(value) and value.size):
        return False
    kinds = set(value.dtypes)
    return all(frames.is_sparse(kind) and kind.kind in "biuf" and np.array_equal(kind.fill_value, 0) for kind in kinds)


def read_frame(frame: Any, options: Reading, purpose: Purpose) -> CellReader:
    """Open a sparse DataFrame."""
    index, columns = (list(map(str, labels)) for labels in (frame.index, frame.columns))
    return CellReader.of_annotated("sparse", Annotated.of(of_scipy(frame.sparse.to_coo()), index, columns))


def is_anndata(value: object) -> bool:
    """Tell whether a value is an AnnData, without importing anndata."""
    return all(hasattr(type(value), name) for name in ("obs", "var", "layers", "raw"))


def read_anndata(data: Any, options: Reading, purpose: Purpose) -> CellReader:
    """Open an AnnData's `X`, or the layer that the options name."""
    layers = {"X": data.X, **{name: data.layers[name] for name in data.layers if name}}
    layers.setdefault("raw", None if data.raw is None else data.raw.X)
    layer = chosen_layer(options.layer, [name for name, matrix in layers.items() if matrix is not None])
    var = data.raw.var if layer == "raw" and "raw" not in data.layers else data.var
    return CellReader.of_annotated("anndata", Annotated(_matrix(layers[layer]), _side(data.obs), _side(var)))


def _matrix(matrix: Any) -> Any:
    if issparse(matrix):
        return of_scipy(matrix)
    if not arrays.is_array(matrix):
        raise UnsupportedFormat("The AnnData's matrix is not in memory. Pass its file's path, or call to_memory().")
    admitted(matrix.shape)
    return arrays.as_floats(arrays.of_array(matrix))


def _side(frame: Any) -> Side:
    return Side(as_labels(list(map(str, frame.index))), {str(name): _column(series) for name, series in frame.items()})


def _column(series: Any) -> Column:
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    spelt = (lambda value: str(value).lower()) if series.dtype.kind == "b" else str
    return [None if is_missing else spelt(value) for value, is_missing in zip(series, series.isna(), strict=True)]
