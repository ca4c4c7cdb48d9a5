"""Routes that draw a stored model."""

from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Response

from lowdim import plots
from lowdim.persistence.container import LIMITS, ROWS, PackedModel
from lowdim.plots.query import PlacingOptions, PlotQuery
from lowdim.server.auth import Permission
from lowdim.server.dependencies import Current, Load, takes
from lowdim.server.routes.applying import ROW
from lowdim.server.routes.reading import Reader
from lowdim.server.routing import allow, new_router
from lowdim.server.schemas import FILE, NOT_MODIFIED, reply_in
from lowdim.server.tasks import plotting as tasks
from lowdim.server.tasks.upload import Upload

router = new_router("Reading", "/v1/models/{model}")

KINDS = {"enum": list(plots.PLOTS), "x-options": {kind: sorted(plot.options) for kind, plot in plots.PLOTS.items()}}
PlotKind = Annotated[str, Path(description="What to draw. `x-options` lists what each takes.", json_schema_extra=KINDS)]
RowsAndLimits = Annotated[PackedModel, Depends(Load(ROWS + LIMITS))]
PICTURE = reply_in(
    {
        "application/json": {"type": "object"},
        "image/svg+xml": {"type": "string"},
        "image/png": FILE,
        "application/pdf": FILE,
    }
)


@router.get(
    "/plots/{kind}", dependencies=[allow(Permission.READ)], responses=PICTURE | NOT_MODIFIED, response_class=Response
)
async def get_plot(reader: Reader, kind: PlotKind, query: Annotated[PlotQuery, Query()]) -> Response:
    """Get a plot, as a Vega-Lite spec, SVG, PNG or PDF."""
    plots.plot_named(kind)
    return await reader.answer(partial(tasks.plot, kind, query, reader.accept), ROWS, inline=True)


@router.post("/plots/{kind}", dependencies=[allow(Permission.READ)], responses=PICTURE, response_class=Response)
async def plot_rows(
    exchange: Current, packed: RowsAndLimits, kind: PlotKind, upload: Annotated[Upload[Any], takes(PlacingOptions, ROW)]
) -> Response:
    """Place new rows on a plot.

    They are read as `transform` reads them. The kinds that show rows are `scatter`, `biplot`, `pairs` and `outliers`.
    """
    plots.plot_named(kind)
    return await exchange.answer(partial(tasks.plot_rows, kind, packed, upload), inline=True)
