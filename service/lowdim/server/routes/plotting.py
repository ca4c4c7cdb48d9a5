"""Routes that draw a stored model."""

from functools import partial
from typing import Annotated

from fastapi import Path, Query, Response

from lowdim import plots
from lowdim.persistence.container import ROWS
from lowdim.plots.query import PlotQuery
from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.routes.reading import Reader
from lowdim.server.routing import allow, new_router
from lowdim.server.schemas import NOT_MODIFIED, reply_in
from lowdim.server.tasks import plotting as tasks

router = new_router("Reading", "/v1/models/{model}")

KINDS = {"enum": list(plots.PLOTS), "x-options": {kind: sorted(plot.options) for kind, plot in plots.PLOTS.items()}}
PlotKind = Annotated[str, Path(description="What to draw. `x-options` lists what each takes.", json_schema_extra=KINDS)]
PICTURES = {"application/json": {"type": "object"}, "image/svg+xml": {"type": "string"}, "image/png": schemas.FILE}


@router.get(
    "/plots/{kind}",
    dependencies=[allow(Permission.READ)],
    responses=reply_in(PICTURES) | NOT_MODIFIED,
    response_class=Response,
)
async def get_plot(reader: Reader, kind: PlotKind, query: Annotated[PlotQuery, Query()]) -> Response:
    """Get a plot, as a Vega-Lite spec, SVG or PNG."""
    plots.plot_named(kind)
    return await reader.answer(partial(tasks.plot, kind, query, reader.accept), ROWS, inline=True)
