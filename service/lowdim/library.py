"""lowdim without a server. Each function takes Python objects, and calls what the route of the same name calls."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_args

import numpy as np

from lowdim import plots
from lowdim.analysis import dispersion, group_tests, projection
from lowdim.analysis.associations import AssociationsQuery, associations_of
from lowdim.analysis.outliers import NewOutliersOptions, OutliersQuery, new_outliers, training_outliers
from lowdim.errors import Error, InvalidOption
from lowdim.io.dataset import Dataset
from lowdim.io.options import Sampling
from lowdim.io.readers import inflated
from lowdim.methods import deriving
from lowdim.methods.fit_pca import fit_pca
from lowdim.methods.fit_pcoa import fit_pcoa
from lowdim.methods.model import Model
from lowdim.methods.pca import PcaOptions
from lowdim.methods.pcoa import PcoaOptions
from lowdim.methods.updating import Addition, UpdateOptions
from lowdim.options import OptionsT, parse_options
from lowdim.persistence import model_file
from lowdim.plots.query import PictureFormat, PlacingOptions, PlotQuery
from lowdim.resources import Allowance, as_granted, usable_cores
from lowdim.spool import Blob
from lowdim.table import Table, concatenate

__all__ = ["Error", "Model", "Table", "load", "pca", "pcoa", "permanova", "permdisp", "read_table"]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
FilePath = str | os.PathLike[str]

SERVER_ONLY = ("alias", "move_alias", "store", "include", "source", "sink", "format")


def _on_all_cores(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def granted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with np.errstate(all="ignore"):  # Results are checked for overflow where they are made.
            return as_granted(Allowance(threads=usable_cores()), function, *args, **kwargs)

    return granted


@_on_all_cores
def pca(
    table: Any, metadata: Any = None, *, feature_metadata: Any = None, align_to: Model | None = None, **options: Any
) -> Model:
    """Fit a PCA to samples × features, as R's `prcomp` does.

    `table` is an array, a sparse matrix, a data frame, a list of rows, or the path of a file in any format that lowdim
    reads. So are `metadata` and `feature_metadata`, which are joined to its rows and its columns by label. The options
    are those of `POST /v1/pca`, such as `scale`, `n_components` and `preprocess`. A fault raises `lowdim.Error`.
    """
    dataset = Dataset.of(table, metadata, feature_metadata=feature_metadata)
    return fit_pca(dataset, _options(PcaOptions, options | _naming(align_to)), align_to)


@_on_all_cores
def pcoa(
    table: Any,
    metadata: Any = None,
    *,
    feature_metadata: Any = None,
    tree: Any = None,
    align_to: Model | None = None,
    **options: Any,
) -> Model:
    """Fit a PCoA to distances, or with a `metric` to samples × features, as R's `cmdscale` does.

    The tables are given as to `pca`, and the options are those of `POST /v1/pcoa`. For UniFrac, `tree` is Newick text
    or the path of a file.
    """
    dataset = Dataset.of(table, metadata, feature_metadata=feature_metadata, tree=tree)
    return fit_pcoa(dataset, _options(PcoaOptions, options | _naming(align_to)), align_to)


@_on_all_cores
def permanova(table: Any, metadata: Any = None, *, tree: Any = None, **options: Any) -> group_tests.Permanova:
    """Test whether a `group` or some `terms` explain the distances between samples, as vegan's `adonis2` does.

    The tables are given as to `pcoa`. The options, and the result's attributes, are those of `POST /v1/permanova`.
    """
    dataset = Dataset.of(table, metadata, tree=tree)
    return group_tests.permanova(dataset, _options(group_tests.PermanovaOptions, options))


@_on_all_cores
def permdisp(table: Any, metadata: Any = None, *, tree: Any = None, **options: Any) -> dispersion.Permdisp:
    """Test whether the groups of a column are equally spread, as vegan's `betadisper` and `permutest` do.

    The tables are given as to `pcoa`. The options, and the result's attributes, are those of `POST /v1/permdisp`.
    """
    return dispersion.permdisp(Dataset.of(table, metadata, tree=tree), _options(dispersion.PermdispOptions, options))


@_on_all_cores
def read_table(table: Any, metadata: Any = None, **options: Any) -> Table:
    """Read a table as `pca` would: its numbers, its labels and its metadata."""
    read = Dataset.of(table, metadata).samples(_options(Sampling, options))
    return replace(read, read_as=replace(read.read_as, line_of=None))  # That would hold on to the file.


def load(path: FilePath) -> Model:
    """Read a model that `Model.save` wrote, or that a server exported."""
    return model_file.read(inflated(Blob(Path(path))))


@_on_all_cores
def transform(model: Model, rows: Any, options: Mapping[str, Any]) -> Table:
    """Do `Model.transform`."""
    return _whole(projection.transform(model, Dataset.of(rows), _options(projection.TransformOptions, options)))


@_on_all_cores
def inverse_transform(model: Model, coordinates: Any, options: Mapping[str, Any]) -> Table:
    """Do `Model.inverse_transform`."""
    chosen = _options(projection.InverseOptions, options)
    return _whole(projection.inverse_transform(model, Dataset.of(coordinates), chosen))


@_on_all_cores
def outliers(model: Model, rows: Any, options: Mapping[str, Any]) -> Table:
    """Do `Model.outliers`."""
    if rows is None:
        return training_outliers(model, _options(OutliersQuery, options)).table
    return _whole(new_outliers(model, Dataset.of(rows), _options(NewOutliersOptions, options)))


@_on_all_cores
def associations(model: Model, options: Mapping[str, Any]) -> Table:
    """Do `Model.associations`."""
    return associations_of(model, _options(AssociationsQuery, options)).table


@_on_all_cores
def derive(model: Model, metadata: Any, feature_metadata: Any, options: Mapping[str, Any]) -> Model:
    """Do `Model.derive`."""
    dataset = Dataset.of(None, metadata, feature_metadata=feature_metadata)
    return deriving.derive(model, dataset, _options(deriving.DeriveOptions, options))


@_on_all_cores
def update(model: Model, rows: Any, options: Mapping[str, Any]) -> Model:
    """Do `Model.update`."""
    chosen = _options(UpdateOptions, options)
    return Addition.read(Dataset.of(rows), model, chosen).added_to(model, chosen.name)


@_on_all_cores
def plot(model: Model, kind: str, path: FilePath, rows: Any, options: Mapping[str, Any]) -> None:
    """Do `Model.plot`."""
    format: Any = Path(path).suffix.lower().removeprefix(".")
    if format not in get_args(PictureFormat):
        raise InvalidOption("The name of a plot's file must end in .png, .svg, .pdf or .json.")
    if rows is None:
        picture = plots.draw(model, kind, _options(PlotQuery, options), format)
    else:
        picture = plots.draw_with_rows(model, kind, Dataset.of(rows), _options(PlacingOptions, options), format)
    _write(path, Blob(picture))


def save(model: Model, path: FilePath) -> None:
    """Do `Model.save`."""
    _write(path, model_file.write(model))


def _options(kind: type[OptionsT], given: Mapping[str, Any]) -> OptionsT:
    if name := next((name for name in SERVER_ONLY if name in given), None):
        raise InvalidOption(f"The option {name} is for a server. Leave it out.")
    return parse_options(kind, (), {name: _plain(value) for name, value in given.items()})


def _plain(value: Any) -> Any:
    """Give NumPy's numbers and arrays, and pandas's indexes, as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def _naming(reference: Model | None) -> dict[str, Any]:
    if reference is not None and not isinstance(reference, Model):
        raise InvalidOption("align_to takes a model, such as lowdim.load gives.")
    return {} if reference is None else {"align_to": reference.summary.id}


def _whole(batches: Iterable[Table]) -> Table:
    first, *rest = batches
    return concatenate([first, *rest]) if rest else first


def _write(path: FilePath, content: Blob) -> None:
    """Write beside the file and then rename, so that a failure leaves an earlier file whole."""
    target = Path(path)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("xb") as file:
            file.writelines(content.chunks())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)
