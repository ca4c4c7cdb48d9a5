"""A model from a model: fewer components, other signs, other names."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from lowdim.errors import InvalidOption, NotAvailable, quoted
from lowdim.models import samples, tables
from lowdim.models.model import AnyModel, Model, Pca, coordinates_of, rows_of, variance_fields
from lowdim.models.queries import DeriveOptions
from lowdim.models.summary import first, identity
from lowdim.numerics.limits import QSpread
from lowdim.numerics.pca_solution import squared_norms
from lowdim.table import Array, Table, are_names, pick, pick_one, positions


def derive(parent: AnyModel, options: DeriveOptions, metadata: Table | None) -> Model:
    old = parent.fit.components
    if (count := options.n_components or len(old)) > len(old):
        raise InvalidOption(f"n_components is {count}, but the model has {len(old)}. For more, fit it again.")
    names, signs = old[:count], np.ones(count)
    signs[pick(options.flip, names, "component")] = -1
    for old_name, new_name in options.names.items():
        names[pick_one(old_name, old[:count], "component", "names")] = new_name
    usual = (re.fullmatch(r"PCo?([0-9]+)", name) for name in names)
    if len(set(names)) < count or any(found and int(found[1]) > count for found in usual):
        raise InvalidOption("names would give two components the same name. Give each its own.")
    summary = parent.summary
    applied: dict[str, Any] = summary.options | {"include": []}
    if not applied.get("keep_rows", True):
        applied["exclude"] = []
    if count < len(old):
        applied |= {"n_components": count, "min_variance": None}
    new = identity(summary.method, options.name or summary.name, parent=summary.id)
    model = reoriented(parent, signs, names).described(**new, options=applied)
    return model if metadata is None else _with_metadata(model, metadata)


def _with_metadata(model: Model, metadata: Table) -> Model:
    """Join a table to the training rows. Its columns are added, or replace those of the same name."""
    columns = samples.chosen(coordinates_of(model), metadata, ()).metadata
    described = model.summary.input.model_copy(update={"metadata_columns": first(list(columns))})
    return replace(model, rows=replace(rows_of(model), metadata=columns)).described(input=described)


def reoriented(model: AnyModel, signs: Array, names: list[str]) -> Model:
    """The first `len(signs)` components, times those signs, under those names."""
    fit, rows, count = model.fit, model.rows, len(signs)
    if rows is not None:
        q = None if rows.q is None else rows.q + squared_norms(rows.scores[:, count:])
        rows = replace(rows, scores=rows.scores[:, :count] * signs, q=q)
    if isinstance(fit, Pca):
        axes = fit.axes.derive(signs)
        fit = replace(fit, components=names, axes=axes, q_spread=QSpread.of_eigenvalues(axes))
    else:
        arrows = None if fit.arrows is None else fit.arrows[:, :count] * signs
        fit = replace(fit, components=names, placer=fit.placer.derive(signs), arrows=arrows)
    limits, gaps = model.limits and model.limits.cut(count), model.gaps and model.gaps.derive(signs)
    return Model(model.summary, fit, rows, model.growth, limits, gaps).described(**variance_fields(fit))


def aligned(model: Model, reference: AnyModel) -> Model:
    """Each component turned to point as its namesake by rank does: by shared features, else by shared samples."""
    for view in (lambda some: tables.loadings(some.fit), coordinates_of):
        try:
            agreement = _agreement(view(model), view(reference))
        except NotAvailable:
            continue
        if agreement is not None:
            signs = np.ones(len(model.fit.components))
            signs[np.flatnonzero(agreement < 0)] = -1
            return reoriented(model, signs, model.fit.components)
    raise InvalidOption(
        f"align_to: model {quoted(reference.summary.id or '')} shares no features or samples with this table. "
        "Name a model of the same columns."
    )


def _agreement(ours: Table, theirs: Table) -> Array | None:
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
