"""Routes that put new rows through a model."""

from functools import partial
from typing import Annotated, Any

from fastapi import Response

from lowdim.analysis.outliers import NewOutliersOptions
from lowdim.analysis.projection import InverseOptions, TransformOptions
from lowdim.server import schemas, sinks
from lowdim.server.auth import Permission
from lowdim.server.bodies import respond
from lowdim.server.dependencies import Current, Fitted, FittedWithLimits, Prefer, takes
from lowdim.server.routing import allow, new_router
from lowdim.server.running import wants_job
from lowdim.server.schemas import MixedTable, Responses, table_reply
from lowdim.server.tasks import applying as tasks
from lowdim.server.tasks.replies import Reply
from lowdim.server.tasks.upload import Upload

router = new_router("Applying", "/v1/models/{model}")

ROW, COORDINATES = {"data": [[125, 130]]}, {"data": [[10, -2]]}
PLACED: Responses = {**table_reply(), **schemas.AS_SINK, **schemas.AS_JOB}


@router.post("/transform", dependencies=[allow(Permission.APPLY)], responses=PLACED)
async def transform(
    exchange: Current,
    packed: Fitted,
    upload: Annotated[Upload[Any], takes(TransformOptions, ROW)],
    prefer: Prefer = None,
) -> Response:
    """Project new rows.

    Columns are matched by name where both sides have names. A PCoA of distances takes each new sample's distances to
    the training samples. With `source` and `sink`, the coordinates are written as Parquet files.
    """
    result = await exchange.run(partial(tasks.transform, packed, upload), inline=True)
    if isinstance(result, Reply):
        return respond(result.body, result.media_type)
    fill = partial(tasks.transform_files, packed, upload, result)
    return await sinks.write_to(result, fill, exchange, as_job=wants_job(prefer))


@router.post("/inverse-transform", dependencies=[allow(Permission.APPLY)], responses=table_reply())
async def inverse_transform(
    exchange: Current, packed: Fitted, upload: Annotated[Upload[Any], takes(InverseOptions, COORDINATES)]
) -> Response:
    """Turn coordinates back into rows.

    For a PCA with no `preprocess`, or with `log1p`. Under `top_features`, the rows have the features that were kept.
    """
    return await exchange.answer(partial(tasks.inverse_transform, packed, upload), inline=True)


@router.post("/outliers", dependencies=[allow(Permission.APPLY)], responses=table_reply(MixedTable))
async def check_rows(
    exchange: Current, packed: FittedWithLimits, upload: Annotated[Upload[Any], takes(NewOutliersOptions, ROW)]
) -> Response:
    """Test new rows against the T² and Q limits."""
    return await exchange.answer(partial(tasks.check_rows, packed, upload), inline=True)
