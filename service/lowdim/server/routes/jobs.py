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


@router.get("", dependencies=[allow(Permission.READ)], response_model_exclude_unset=True)
async def list_jobs(exchange: Current, query: Annotated[PageQuery, Query()]) -> schemas.JobPage:
    """List jobs, newest first."""
    found, token = await exchange.service.database.read(jobs.newest, query.page_size, query.page_token)
    return schemas.JobPage.model_validate({"jobs": found, "next_page_token": token})


@router.get("/{id}", dependencies=[allow(Permission.READ)], response_model_exclude_unset=True)
async def get_job(exchange: Current, id: JobId) -> schemas.Job:
    """Get a job's status and progress."""
    return schemas.Job(**await exchange.service.database.read(jobs.get, require_plain(id, jobs.missing)))


@router.delete("/{id}", dependencies=[allow(Permission.WRITE)], response_model_exclude_unset=True)
async def cancel_job(exchange: Current, id: JobId) -> schemas.Job:
    """Cancel a job.

    Its work stops, and nothing is stored. A job that has already ended stays as it is.
    """
    return schemas.Job(**await exchange.service.database.write(jobs.cancel, require_plain(id, jobs.missing)))
