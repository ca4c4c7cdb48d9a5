"""Tasks that make a model."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from lowdim.errors import Forbidden
from lowdim.io.dataset import Dataset
from lowdim.io.readers import inflated
from lowdim.io.writers import write_json
from lowdim.methods import deriving
from lowdim.methods.deriving import DeriveOptions
from lowdim.methods.model import Model
from lowdim.methods.options import Fitting, Naming
from lowdim.methods.summary import Summary, identity
from lowdim.methods.updating import Addition, UpdateOptions
from lowdim.persistence import model_file
from lowdim.persistence.container import PackedModel
from lowdim.resources import Restart, expect, report, reserve
from lowdim.server.tasks.upload import Upload
from lowdim.spool import Blob, Spool
from lowdim.table import Table


class ModelNeeded(Restart):
    """The options name another model. The server loads it, and runs the task again with it."""

    def __init__(self, reference: str) -> None:
        super().__init__(reference)
        self.reference = reference


@dataclass(frozen=True)
class Created:
    """A new model, for the server to store."""

    summary: Summary
    packed: PackedModel | None
    """None with `store=false`."""
    tables: dict[str, list[Blob]]
    """Those to embed in the reply, as JSON."""
    alias: str | None
    move_alias: bool
    expires_at: datetime | None
    again: Callable[[PackedModel], "Created"] | None = None
    """Makes the same change to another parent, in case the alias has moved on meanwhile."""


Method = Callable[[Dataset, Any, Model | None], Model]


def fit(method: Method, upload: Upload[Any], reference: PackedModel | None, *, may_store: bool = True) -> Created:
    """Fit a model by a method's function. `reference` is the model that `align_to` names, once that is known."""
    dataset, options = upload.unpack()
    if options.store and not may_store:
        raise _not_stored(options)
    if options.align_to is not None and reference is None:
        raise ModelNeeded(options.align_to)
    return _created(method(dataset, options, reference.model if reference else None), options)


def _not_stored(options: Fitting) -> Forbidden:
    means_to_store = options.says("store") or options.alias or options.expires_in
    return Forbidden(
        "Storing a model needs a key that may write. With this key, set store=false.",
        fixes=[] if means_to_store else [{"store": False}],
    )


def update(upload: Upload[UpdateOptions], parent: PackedModel) -> Created:
    """Add rows to a model."""
    dataset, options = upload.unpack(parent.model.pipeline)
    addition = Addition.read(dataset, parent.model, options)
    created = _created(addition.added_to(parent.model, options.name), options)
    return replace(created, again=partial(_update_again, _parked(addition), options)) if options.move_alias else created


def _update_again(addition: Blob, options: UpdateOptions, parent: PackedModel) -> Created:
    reserve(4 * addition.size)
    expect(cells=addition.size)
    return _created(pickle.loads(addition.data).added_to(parent.model, options.name), options)


def _parked(addition: Addition) -> Blob:
    """Keep an addition for a later task, without it passing through the server's memory."""
    spool = Spool()
    pickle.dump(addition, spool, pickle.HIGHEST_PROTOCOL)
    return spool.finish()


def derive(upload: Upload[DeriveOptions], parent: PackedModel) -> Created:
    """Make a model from another."""
    dataset, options = upload.unpack()
    return replace(_created(deriving.derive(parent.model, dataset, options), options), again=partial(derive, upload))


def import_model(upload: Upload[Naming], _: PackedModel | None) -> Created:
    """Take in a model file, under a new ID."""
    options, model = upload.query_options(), model_file.read(inflated(upload.body))
    summary = model.summary
    new = identity(summary.method, options.name or summary.name, parent=summary.parent)
    return _created(model.described(**new, options=summary.options | {"include": []}), options)


def repeat_tables(packed: PackedModel) -> dict[str, list[Blob]]:
    """Give the tables in the reply that made this model, for a retry."""
    return _embedded(packed.model)


def _created(model: Model, options: Naming) -> Created:
    report(0.95)
    tables, packed = _embedded(model), PackedModel.of(model) if model.summary.id else None
    expires_at = model.summary.created_at + timedelta(seconds=options.expires_in) if options.expires_in else None
    return Created(model.summary, packed, tables, options.alias, options.move_alias, expires_at)


def _embedded(model: Model) -> dict[str, list[Blob]]:
    tables = {name: getattr(model, name) for name in model.summary.options["include"]}
    return {name: write_json([Table(table.values, table.index, table.columns)]) for name, table in tables.items()}
