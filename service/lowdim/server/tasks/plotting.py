"""Tasks that draw a stored model."""

from lowdim import plots
from lowdim.persistence.container import PackedModel
from lowdim.plots.query import PictureFormat, PlotQuery
from lowdim.server.tasks.replies import Reply, negotiate
from lowdim.spool import spooled

PICTURE_TYPES: dict[PictureFormat, str] = {"json": "application/json", "svg": "image/svg+xml", "png": "image/png"}


def plot(kind: str, query: PlotQuery, accept: str, packed: PackedModel) -> Reply:
    """Give a plot, as a spec or a picture."""
    formats = {media_type: format for format, media_type in PICTURE_TYPES.items()}
    format = query.format or formats[negotiate(accept, list(formats))]
    return Reply([spooled([plots.draw(packed.model, kind, query, format)])], PICTURE_TYPES[format])
