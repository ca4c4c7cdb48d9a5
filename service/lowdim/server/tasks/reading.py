"""Tasks that read a stored model."""

from collections.abc import Callable
from typing import Literal, TypeVar

from lowdim.analysis import affine, comparison
from lowdim.analysis.tables import Page, Paging
from lowdim.methods.model import Model
from lowdim.options import Options, option
from lowdim.persistence import model_file
from lowdim.persistence.container import PackedModel
from lowdim.server.tasks.replies import Reply, encoder_for

Query = TypeVar("Query", bound=Paging)


def table(function: Callable[[Model, Query], Page], query: Query, accept: str, packed: PackedModel) -> Reply:
    """Give the page that a function makes of a model."""
    encoder, page = encoder_for(query.format, accept), function(packed.model, query)
    return Reply(encoder.write([page.table]), encoder.media_type, {"x-total-count": str(page.total)})


def compare(other: PackedModel, packed: PackedModel) -> Reply:
    """Give how far another model lies from this one."""
    return Reply.of_json(comparison.compare(packed.model, other.model).model_dump())


class ExportQuery(Options):
    """The options of `export`."""

    format: Literal["npz", "json"] = option("npz", "The whole model, or only the matrix and offset of `transform`.")


def export_affine(packed: PackedModel) -> Reply:
    """Give the matrix and the offset."""
    return Reply.of_json(affine.affine_map(packed.model))


def export(packed: PackedModel) -> Reply:
    """Give the model file."""
    disposition = f'attachment; filename="{packed.id}.npz"'
    return Reply([model_file.write(packed.model)], model_file.MEDIA_TYPE, {"content-disposition": disposition})
