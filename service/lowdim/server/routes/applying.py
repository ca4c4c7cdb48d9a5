from starlette.requests import Request
from starlette.responses import Response

from lowdim.models.queries import InverseOptions, NewOutliersOptions, TransformOptions
from lowdim.server import schemas
from lowdim.server.routing import Routes
from lowdim.server.schemas import table_reply
from lowdim.server.service import FIT, ROWS, as_response, service_of
from lowdim.server.sinking import write_to
from lowdim.server.tasks import applying
from lowdim.server.tasks.call import Reply

route = Routes("Applying")

ROW = {"data": [[125, 130]]}
PLACED = {200: table_reply(), 201: schemas.SinkResult, 202: schemas.Job}


@route(
    "POST",
    "/v1/models/{model}/transform",
    PLACED,
    options=TransformOptions,
    takes_table=True,
    example=ROW,
    headers=("Prefer",),
)
async def transform(request: Request) -> Response:
    """Project new rows.

    Columns are matched by name where both sides have names. A PCoA of distances takes each new sample's distances to
    the training samples. With `source` and `sink`, the coordinates are written as Parquet files.
    """
    service = service_of(request)
    call = await service.call(request, await service.model(request, FIT))
    result = await service.run(applying.transform, call, request)
    return as_response(result) if isinstance(result, Reply) else await write_to(result, request, call)


@route(
    "POST",
    "/v1/models/{model}/inverse-transform",
    table_reply(),
    options=InverseOptions,
    takes_table=True,
    example={"data": [[10, -2]]},
)
async def inverse_transform(request: Request) -> Response:
    """Turn coordinates back into rows.

    For a PCA with no `preprocess`, or with `log1p`.
    """
    service = service_of(request)
    return await service.answer(
        request, applying.inverse_transform, await service.call(request, await service.model(request, FIT))
    )


@route(
    "POST",
    "/v1/models/{model}/outliers",
    table_reply(schemas.MixedTable),
    options=NewOutliersOptions,
    takes_table=True,
    example=ROW,
)
async def check_rows(request: Request) -> Response:
    """Test new rows against the T² and Q limits."""
    service = service_of(request)
    model = await service.model(request, ("fit", "limits"))
    if "limits" not in model.parts:  # Release 1.0.0 stored none, so they come from the rows.
        model = await service.model(request, ROWS)
    return await service.answer(request, applying.outliers, await service.call(request, model))
