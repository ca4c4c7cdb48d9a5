"""A model from a model: fewer components, rotated ones, other signs, other names, more metadata."""

from dataclasses import replace
from operator import attrgetter
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from pydantic import BeforeValidator, Field

from lowdim.errors import InvalidOption, NotAvailable, quoted, unknown
from lowdim.io.dataset import Dataset
from lowdim.io.metadata import amended
from lowdim.io.options import Sampling
from lowdim.labels import are_names, lookup, pick, positions
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.methods.options import Naming
from lowdim.methods.rotated import rotated, unrotated
from lowdim.methods.summary import first_labels, identity
from lowdim.options import Count, Names, option
from lowdim.resources import expect
from lowdim.table import Table


def _from_json(value: Any) -> Any:
    return orjson.loads(value) if isinstance(value, str) else value


NewNames = Annotated[dict[str, Annotated[str, Field(min_length=1, max_length=100)]], BeforeValidator(_from_json)]


class DeriveOptions(Naming):
    """What is to differ in a derived model."""

    n_components: Count | None = option(None, "Keep only the first so many components, in updates too.")
    rotation: Literal["varimax", "none"] | None = option(
        None, "Rotate a PCA's components, after any cut and before `flip` and `names`. `none` undoes a rotation."
    )
    flip: Names = option((), "Components whose sign to reverse.")
    names: NewNames = option({}, "Old component names to new ones, as a JSON object.")
    absent_samples: Literal["error", "keep"] = option(
        "error", "`keep`: samples that `metadata` lacks keep their values, and have gaps in new columns."
    )


def derive(parent: Model, dataset: Dataset, options: DeriveOptions) -> Model:
    """Give a new model. The dataset's metadata is added to the training rows, or replaces columns of the same name."""
    summary = parent.summary
    model = _cut(unrotated(parent) if options.rotation else parent, options.n_components)
    if options.rotation == "varimax":
        model = rotated(model)
        if model.summary.n_components < 2:
            raise NotAvailable("Varimax needs two components or more, and there is one. Keep more, with n_components.")
    old_names = model.ordination.components
    signs = np.ones(len(old_names))
    signs[pick(options.flip, old_names, "component")] = -1
    model = reoriented(model, signs, _renamed(old_names, options.names)).described(
        **identity(summary.method, options.name or summary.name, parent=summary.id),
        options=model.summary.options | {"include": []},
    )
    _require_distinct_names(model)
    if dataset.beside.feature_metadata is not None:
        model = _with_feature_metadata(model, dataset)
    if dataset.beside.metadata is not None:
        return _with_metadata(model, dataset, partial=options.absent_samples == "keep")
    if options.says("absent_samples"):
        raise InvalidOption("absent_samples is about metadata, and none was sent. Send it, or leave the option out.")
    return model


def reoriented(model: Model, signs: Array, names: list[str]) -> Model:
    """Give the first `len(signs)` components, times those signs, under those names."""
    expect(cells=2 * len(signs) * (len(model.pipeline.features) + (len(model.rows.labels) if model.rows else 0)))
    ordination = model.ordination.derive(signs, names)
    return replace(model, rows=model.rows and model.rows.derive(ordination.score_signs(signs))).seen_by(ordination)


def aligned(model: Model, reference: Model) -> Model:
    """Turn each component to point as the reference's of the same rank does: by shared features, else by samples.

    Of a rotated reference, it is the principal components that have a rank to go by.
    """
    reference = unrotated(reference)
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


def rotated_as(model: Model, earlier: Model) -> Model:
    """Rotate a PCA of the same features as an earlier, rotated one, and carry over its signs and any chosen names.

    Rotated components often have like variances, and so change places. Each follows the one that it is most like.
    """
    from scipy.optimize import linear_sum_assignment

    model = rotated(model)
    ours, theirs = (each.loadings.values / np.sqrt(each.eigenvalues) for each in (model, earlier))
    congruence = ours.T @ theirs
    now, before = linear_sum_assignment(np.abs(congruence), maximize=True)
    signs, names, chosen = np.ones(len(congruence)), model.ordination.components, earlier.ordination.components
    signs[now[congruence[now, before] < 0]] = -1
    if chosen != earlier.ordination.usual_names(len(chosen)):
        carried = {at: chosen[was] for at, was in zip(now, before, strict=True)}
        spare = (name for name in names if name not in carried.values())
        names = [carried.get(at) or next(spare) for at in range(len(names))]
    return reoriented(model, signs, names)


def _cut(model: Model, n_components: int | None) -> Model:
    names = model.ordination.components
    if n_components is None:
        return model
    if n_components > len(names):
        raise InvalidOption(f"n_components is {n_components}, but the model has {len(names)}. For more, fit it again.")
    options = model.summary.options | {"n_components": n_components, "min_variance": None}
    options.pop("seed", None)
    if n_components == len(names):  # The count now holds for updates too.
        return model.described(options=options)
    cut = reoriented(model, np.ones(n_components), names[:n_components]).described(options=options)
    if model.rows is None or cut.rows is None or cut.rows.q is None:
        return cut
    before, after = (each.ordination.subspace("outliers").solution for each in (model, cut))
    return replace(cut, rows=cut.rows.with_residuals(after, model.rows.residuals_under(before, n_components)))


def _renamed(old_names: list[str], changes: dict[str, str]) -> list[str]:
    names = list(old_names)
    for (old_name, new_name), at in zip(changes.items(), lookup(list(changes), old_names), strict=True):
        if at < 0:
            raise unknown("component", old_name, old_names)
        names[at] = new_name
    return names


def _require_distinct_names(model: Model) -> None:
    """The components that were not kept have their usual names, and updates can bring one for each feature."""
    ordination, seen = model.ordination, set()
    count = len(model.pipeline.features) if model.update_state else len(ordination.spectrum)
    expect(objects=3 * count)
    for at, name in enumerate(ordination.spectrum_names(count)):
        if name in seen:
            later = ", which explained-variance?all=true lists, or an update may add"
            raise InvalidOption(
                f"{quoted(name)} would be the name of two components. One is number {at + 1}"
                f"{later if at >= len(ordination.components) else ''}. Give each its own, with names."
            )
        seen.add(name)


def _with_feature_metadata(model: Model, dataset: Dataset) -> Model:
    if model.summary.n_features is None:
        raise NotAvailable("A PCoA of distances has no features for feature_metadata to describe. Leave it out.")
    inputs = model.pipeline.inputs
    described = dataset.described(Table(np.empty((0, len(inputs))), [], inputs)).feature_metadata
    added = {name: model.pipeline.of_features(column) for name, column in described.items()}
    model = replace(model, feature_metadata=model.feature_metadata | added)
    names = first_labels(list(model.feature_metadata))
    return model.described(input=model.summary.input.model_copy(update={"feature_metadata_columns": names}))


def _with_metadata(model: Model, dataset: Dataset, *, partial: bool) -> Model:
    if model.rows is None:
        raise NotAvailable(
            "This model keeps no training rows for metadata to describe. "
            "Fit again with keep_rows=true, and without updatable or source."
        )
    sheet = dataset.sample_choice(Sampling(na_values=tuple(model.pipeline.plan.options.na_values))).metadata
    assert sheet is not None
    options = model.summary.options
    lost_rows = bool(options["missing"] == "drop" or options.get("exclude") or options.get("samples"))
    metadata = amended(model.coordinates, sheet, partial=partial, lost_rows=lost_rows)
    described = model.summary.input.model_copy(update={"metadata_columns": first_labels(list(metadata))})
    return replace(model, rows=replace(model.rows, metadata=metadata)).described(input=described)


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
