"""Routes that watch and cancel jobs."""

from typing import Annotated

from fastapi import Path, Query

from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.dependencies import Current
from lowdim.server.routes.models import PageQuery
from lowdim.server.routing import allow, new_router
from lowdim.server.store import jobs
from lowdim.server.store.catalog import require_plain

router = new_router("Managing", "/v1/jobs")

JobId = Annotated[str, Path(description="A job's ID.")]


@router.get("", dependencies=[allow(Permission.WATCH)], response_model_exclude_unset=True)
async def list_jobs(exchange: Current, query: Annotated[PageQuery, Query()]) -> schemas.JobPage:
    """List jobs, newest first."""
    found, token = await exchange.service.database.read(jobs.newest, exchange.caller, query.page_size, query.page_token)
    return schemas.JobPage.model_validate({"jobs": found, "next_page_token": token})


@router.get("/{id}", dependencies=[allow(Permission.WATCH)], response_model_exclude_unset=True)
async def get_job(exchange: Current, id: JobId) -> schemas.Job:
    """Get a job's status and progress."""
    job = await exchange.service.database.read(jobs.get, exchange.caller, require_plain(id, jobs.missing))
    return schemas.Job(**job)


@router.delete("/{id}", dependencies=[allow(Permission.WATCH)], response_model_exclude_unset=True)
async def cancel_job(exchange: Current, id: JobId) -> schemas.Job:
    """Cancel a job.

    Its work stops, and nothing is stored. A job that has already ended stays as it is.
    """
    job = await exchange.service.database.clean_up(jobs.cancel, exchange.caller, require_plain(id, jobs.missing))
    return schemas.Job(**job)
