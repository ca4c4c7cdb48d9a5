"""Tasks that draw a stored model."""

from lowdim import plots
from lowdim.persistence.container import PackedModel
from lowdim.plots.query import PictureFormat, PlacingOptions, PlotQuery
from lowdim.server.tasks.replies import Reply, negotiate
from lowdim.server.tasks.upload import Upload
from lowdim.spool import spooled

PICTURE_TYPES: dict[PictureFormat, str] = {
    "json": "application/json",
    "svg": "image/svg+xml",
    "png": "image/png",
    "pdf": "application/pdf",
}


def plot(kind: str, query: PlotQuery, accept: str, packed: PackedModel) -> Reply:
    """Give a plot, as a spec or a picture."""
    format = query.format or _accepted(accept)
    return Reply([spooled([plots.draw(packed.model, kind, query, format)])], PICTURE_TYPES[format])


def plot_rows(kind: str, packed: PackedModel, upload: Upload[PlacingOptions]) -> Reply:
    """Give a plot with uploaded rows placed on it."""
    rows, options = upload.unpack(packed.model.pipeline)
    format = options.format or _accepted(upload.accept)
    return Reply([spooled([plots.draw_with_rows(packed.model, kind, rows, options, format)])], PICTURE_TYPES[format])


def _accepted(accept: str) -> PictureFormat:
    formats = {media_type: format for format, media_type in PICTURE_TYPES.items()}
    return formats[negotiate(accept, list(formats))]
