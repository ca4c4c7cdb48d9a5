"""Routes that measure a table, and store nothing."""

from functools import partial
from typing import Annotated, Any

from fastapi import Response

from lowdim.analysis import dispersion, group_tests, pairwise
from lowdim.analysis.dispersion import Permdisp, PermdispOptions
from lowdim.analysis.file_parts import FileParts
from lowdim.analysis.group_tests import Permanova, PermanovaOptions
from lowdim.analysis.pairwise import CovarianceOptions, DistancesOptions
from lowdim.analysis.preview import PreviewOptions
from lowdim.options import Options
from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.dependencies import Current, Prefer, takes
from lowdim.server.routes.fitting import STUDENTS
from lowdim.server.routing import allow, new_router
from lowdim.server.running import answer_or_start_job
from lowdim.server.schemas import AS_JOB, GappedTable, table_reply
from lowdim.server.tasks import measuring as tasks
from lowdim.server.tasks.upload import Upload

router = new_router("Measuring", "/v1")

SITES = {
    "columns": ["oak", "ash", "soil"],
    "data": [[9, 1, "clay"], [7, 2, "clay"], [8, 0, "clay"], [1, 6, "sand"], [2, 9, "sand"], [0, 7, "sand"]],
    "metric": "braycurtis",
    "group": "soil",
}
FILES = {
    "multipart/form-data": {
        "type": "object",
        "properties": {"file": {"type": "array", "items": schemas.FILE}},
        "required": ["file"],
    }
}


@router.post("/preview", dependencies=[allow(Permission.COMPUTE)], response_model=schemas.Preview)
async def preview(exchange: Current, upload: Annotated[Upload[Any], takes(PreviewOptions, STUDENTS)]) -> Response:
    """See how a table would be read, without fitting it."""
    return await exchange.answer(partial(tasks.preview, upload), inline=True)


@router.post("/preview/files", dependencies=[allow(Permission.COMPUTE)], response_model=FileParts)
async def preview_files(exchange: Current, upload: Annotated[Upload[Any], takes(Options, content=FILES)]) -> Response:
    """Tell which of several files is the table, the metadata or the tree, and list their sheets and layers."""
    return await exchange.answer(partial(tasks.preview_files, upload))


@router.post("/distances", dependencies=[allow(Permission.COMPUTE)], responses=table_reply())
async def distances(exchange: Current, upload: Annotated[Upload[Any], takes(DistancesOptions, STUDENTS)]) -> Response:
    """Get the distances between rows."""
    return await exchange.answer(partial(tasks.table, pairwise.distances, upload), inline=True)


@router.post("/covariance", dependencies=[allow(Permission.COMPUTE)], responses=table_reply())
async def covariance(exchange: Current, upload: Annotated[Upload[Any], takes(CovarianceOptions, STUDENTS)]) -> Response:
    """Get the covariances between features, over n − 1."""
    return await exchange.answer(partial(tasks.table, pairwise.covariance, upload), inline=True)


@router.post("/correlation", dependencies=[allow(Permission.COMPUTE)], responses=table_reply(GappedTable))
async def correlation(
    exchange: Current, upload: Annotated[Upload[Any], takes(CovarianceOptions, STUDENTS)]
) -> Response:
    """Get Pearson's correlations between features, with nulls for a constant one."""
    return await exchange.answer(partial(tasks.table, pairwise.correlation, upload), inline=True)


@router.post("/permanova", dependencies=[allow(Permission.COMPUTE)], response_model=Permanova, responses=AS_JOB)
async def permanova(
    exchange: Current, upload: Annotated[Upload[Any], takes(PermanovaOptions, SITES)], prefer: Prefer = None
) -> Response:
    """Test whether groups differ, by PERMANOVA.

    With `terms`, it tests several columns and their interactions. It equals vegan's `adonis2`.
    """
    return await answer_or_start_job(exchange, partial(tasks.record, group_tests.permanova, upload), prefer)


@router.post("/permdisp", dependencies=[allow(Permission.COMPUTE)], response_model=Permdisp, responses=AS_JOB)
async def permdisp(
    exchange: Current, upload: Annotated[Upload[Any], takes(PermdispOptions, SITES)], prefer: Prefer = None
) -> Response:
    """Test whether groups are equally spread, by PERMDISP.

    It equals vegan's `betadisper` and `permutest`.
    """
    return await answer_or_start_job(exchange, partial(tasks.record, dispersion.permdisp, upload), prefer)
