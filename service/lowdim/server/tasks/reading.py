"""Tasks that read a stored model."""

from collections.abc import Callable
from typing import TypeVar

from lowdim.analysis.tables import Page, Paging
from lowdim.methods.model import Model
from lowdim.persistence import model_file
from lowdim.persistence.container import PackedModel
from lowdim.server.tasks.replies import Reply, encoder_for

Query = TypeVar("Query", bound=Paging)


def table(function: Callable[[Model, Query], Page], query: Query, accept: str, packed: PackedModel) -> Reply:
    """Give the page that a function makes of a model."""
    encoder, page = encoder_for(query.format, accept), function(packed.model, query)
    return Reply(encoder.write([page.table]), encoder.media_type, {"x-total-count": str(page.total)})


def export(packed: PackedModel) -> Reply:
    """Give the model file."""
    disposition = f'attachment; filename="{packed.id}.npz"'
    return Reply([model_file.write(packed.model)], model_file.MEDIA_TYPE, {"content-disposition": disposition})
