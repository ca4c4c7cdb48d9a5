"""The way of every request that makes a model: retry, compute, store, reply."""

import asyncio
import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

import orjson
from sqlalchemy.exc import IntegrityError
from starlette.requests import Request
from starlette.responses import Response

from lowdim.api.background import Work
from lowdim.api.bodies import respond, respond_json
from lowdim.api.service import ROWS, Operation, Service, service_of
from lowdim.errors import InvalidOption
from lowdim.formats import multipart
from lowdim.formats.packing import Packed
from lowdim.formats.writers import dumps
from lowdim.operations import fitting
from lowdim.operations.call import Call, Created
from lowdim.spool import Blob
from lowdim.store import jobs, models
from lowdim.store.models import Entry
from lowdim.store.retry import Retry


async def create(request: Request, operation: Operation[Created], parent: Packed | None = None) -> Response:
    service = service_of(request)
    call = await service.call(request, parent)
    retry = await _retry(request, call)
    earlier = await service.database.read(models.made_by, retry) if retry else None
    if prefers_async(request):
        return await as_job(service, partial(_job, service, operation, call, retry, earlier), retry)
    if not earlier:
        created = await service.run(operation, call, request)
        if not (earlier := await _store(service, created, retry)):
            entry = Entry(
                created.model.summary.id, created.model.summary_json, [created.alias] if created.alias else []
            )
            return _reply(request, entry, created.tables)
    tables = await service.run(fitting.repeat, Call(Blob(), subject=await service.catalog.load(earlier, ROWS)), request)
    return _reply(request, await service.database.read(models.entry, earlier), tables)


async def _job(
    service: Service,
    operation: Operation[Created],
    call: Call,
    retry: Retry | None,
    earlier: str | None,
    job_id: str,
    report: Callable[[float], None],
) -> None:
    if not earlier:
        created = await service.run(operation, call, None, report)
        if created.model.summary.id is None:
            raise InvalidOption("A job has only its stored model to give. Leave out store=false, or the Prefer header.")
        earlier = await _store(service, created, retry, job_id)
    if earlier:
        await service.database.write(jobs.succeed, job_id, earlier)


async def _store(service: Service, created: Created, retry: Retry | None, job_id: str | None = None) -> str | None:
    """Gives the ID of another model if a try of the same request, running beside this one, stored that first."""
    if created.model.summary.id is None:
        return None
    try:
        await service.database.write(models.insert, created.model, created.alias, created.move_alias, retry, job_id)
    except IntegrityError:
        if retry and (winner := await service.database.read(models.made_by, retry)):
            return winner
        raise
    if created.move_alias:
        service.catalog.changed()
    return None


def _reply(request: Request, entry: Entry, tables: dict[str, list[Blob]]) -> Response:
    prefix = service_of(request).settings.root_path
    body = [Blob(dumps(shown(entry, prefix))[:-1])]
    for name, table in tables.items():
        body += [Blob(b',"%b":' % name.encode()), *table]
    request.scope["model_id"] = entry.id
    headers = {"location": f"{prefix}/v1/models/{entry.id}"} if entry.id else None
    return respond([*body, Blob(b"}")], headers=headers, status=201 if entry.id else 200)


def shown(entry: Entry, prefix: str) -> dict[str, Any]:
    """The summary, with what is not stored in it: its aliases, and links to what it can give."""
    summary: dict[str, Any] = orjson.loads(entry.summary_json)
    options, is_pca = summary["options"], summary["method"] == "pca"
    rows, features = options.get("keep_rows", True), summary["n_features"] is not None
    offered = {"transform": True, "inverse-transform": is_pca, "explained-variance": True, "coordinates": rows}
    offered |= {
        "loadings": features,
        "features": features,
        "outliers": is_pca,
        "update": options.get("updatable"),
        "export": True,
    }
    base = f"{prefix}/v1/models/{entry.id}"
    links = {"self": base, **{name.replace("-", "_"): f"{base}/{name}" for name in offered if offered[name]}}
    links["explorer"] = f"{prefix}/?model={entry.id}"
    return summary | {"aliases": entry.aliases, "links": links if entry.id else {}}


def prefers_async(request: Request) -> bool:
    return "respond-async" in request.scope["by_name"].get("prefer", "").lower()


async def as_job(service: Service, work: Work, retry: Retry | None = None) -> Response:
    job = await service.background.start(work, service.runner.admission.reserve(), retry)
    location = f"{service.settings.root_path}/v1/jobs/{job['id']}"
    return respond_json(job, 202, {"location": location, "preference-applied": "respond-async"})


async def _retry(request: Request, call: Call) -> Retry | None:
    if not (key := request.scope["by_name"].get("idempotency-key")):
        return None
    content = await asyncio.to_thread(multipart.digest, call.body, call.content_type)
    asked = dumps([request.scope["path"], sorted(call.query, key=lambda pair: pair[0])])
    return Retry(hashlib.sha256(key.encode()).hexdigest(), hashlib.sha256(asked + content).hexdigest())
