"""A model from a model: fewer components, other signs, other names, more metadata."""

import re
from dataclasses import replace
from operator import attrgetter
from typing import Annotated, Any

import numpy as np
import orjson
from pydantic import BeforeValidator, Field

from lowdim.errors import InvalidOption, NotAvailable, quoted, unknown
from lowdim.io.dataset import Dataset
from lowdim.io.options import Sampling
from lowdim.labels import are_names, lookup, pick, positions
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.methods.options import Naming
from lowdim.methods.summary import first_labels, identity
from lowdim.options import Count, Names, option
from lowdim.resources import expect
from lowdim.table import Table


def _from_json(value: Any) -> Any:
    return orjson.loads(value) if isinstance(value, str) else value


NewNames = Annotated[dict[str, Annotated[str, Field(min_length=1, max_length=100)]], BeforeValidator(_from_json)]


class DeriveOptions(Naming):
    """What is to differ in a derived model."""

    n_components: Count | None = option(None, "Keep only the first so many components.")
    flip: Names = option((), "Components whose sign to reverse.")
    names: NewNames = option({}, "Old component names to new ones, as a JSON object.")


def derive(parent: Model, dataset: Dataset, options: DeriveOptions) -> Model:
    """Give a new model. The dataset's metadata is added to the training rows, or replaces columns of the same name."""
    summary, old_names = parent.summary, parent.ordination.components
    if (n_components := options.n_components or len(old_names)) > len(old_names):
        raise InvalidOption(
            f"n_components is {n_components}, but the model has {len(old_names)}. For more, fit it again."
        )
    signs = np.ones(n_components)
    signs[pick(options.flip, old_names[:n_components], "component")] = -1
    applied: dict[str, Any] = summary.options | {"include": []}
    if n_components < len(old_names):
        applied |= {"n_components": n_components, "min_variance": None}
    model = reoriented(parent, signs, _renamed(old_names[:n_components], options.names))
    model = model.described(
        **identity(summary.method, options.name or summary.name, parent=summary.id), options=applied
    )
    return model if dataset.beside.metadata is None else _with_metadata(model, dataset)


def reoriented(model: Model, signs: Array, names: list[str]) -> Model:
    """Give the first `len(signs)` components, times those signs, under those names."""
    expect(cells=2 * len(signs) * (len(model.pipeline.features) + (len(model.rows.labels) if model.rows else 0)))
    ordination, rows = model.ordination.derive(signs, names), model.rows and model.rows.derive(signs)
    return replace(model, ordination=ordination, rows=rows).described(**ordination.summary_fields())


def aligned(model: Model, reference: Model) -> Model:
    """Turn each component to point as the reference's of the same rank does: by shared features, else by samples."""
    for view in map(attrgetter, ("loadings", "coordinates")):
        try:
            agreement = _agreement(view(model), view(reference))
        except NotAvailable:
            continue
        if agreement is not None:
            signs = np.ones(len(model.ordination.components))
            signs[np.flatnonzero(agreement < 0)] = -1
            return reoriented(model, signs, model.ordination.components)
    raise InvalidOption(
        f"align_to: model {quoted(reference.summary.id or '')} shares no features or samples with this table. "
        "Name a model of the same columns."
    )


def _renamed(old_names: list[str], changes: dict[str, str]) -> list[str]:
    names = list(old_names)
    for (old_name, new_name), at in zip(changes.items(), lookup(list(changes), old_names), strict=True):
        if at < 0:
            raise unknown("component", old_name, old_names)
        names[at] = new_name
    usual = (re.fullmatch(r"PCo?([0-9]+)", name) for name in names)
    if len(set(names)) < len(names) or any(found and int(found[1]) > len(names) for found in usual):
        raise InvalidOption("names would give two components the same name. Give each its own.")
    return names


def _with_metadata(model: Model, dataset: Dataset) -> Model:
    table, _ = dataset.marked(model.coordinates, Sampling(na_values=tuple(model.pipeline.layout.na_values)))
    described = model.summary.input.model_copy(update={"metadata_columns": first_labels(list(table.metadata))})
    return replace(model, rows=replace(model.training_rows(), metadata=table.metadata)).described(input=described)


def _agreement(ours: Table, theirs: Table) -> Array | None:
    """Give the product of each pair of like columns over the shared rows, or None if no row is shared."""
    expect(objects=3 * (len(ours) + len(theirs)))
    count = min(len(ours.columns), len(theirs.columns))
    if are_names(ours.index) and are_names(theirs.index):
        known = positions(theirs.index)
        pairs = np.array([(at, known[label]) for at, label in enumerate(ours.index) if label in known])
    else:
        pairs = np.column_stack([np.arange(len(ours))] * 2) if len(ours) == len(theirs) else np.empty(0)
    if not len(pairs):
        return None
    agreement: Array = (ours.values[pairs[:, 0], :count] * theirs.values[pairs[:, 1], :count]).sum(axis=0)
    return agreement
