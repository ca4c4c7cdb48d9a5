"""The way of every request that makes a model: retry, compute, store, reply."""

import asyncio
import hashlib
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson
from sqlalchemy.exc import IntegrityError
from starlette.requests import Request
from starlette.responses import Response

from lowdim.errors import Conflict, InvalidOption
from lowdim.io.writers import dumps
from lowdim.persistence.container import Packed
from lowdim.resources import ignore_progress
from lowdim.server.background import Work
from lowdim.server.bodies import respond, respond_json
from lowdim.server.service import ROWS, Operation, Service, service_of
from lowdim.server.store import jobs, models
from lowdim.server.store.models import Entry
from lowdim.server.store.retry import IdempotencyKey
from lowdim.server.tasks import fitting, multipart
from lowdim.server.tasks.call import Call, Created
from lowdim.spool import Blob

MOST_TRIES = 25


async def create(request: Request, operation: Operation[Created], parts: tuple[str, ...] = ()) -> Response:
    """`parts` are those that the operation needs of the model that the path names."""
    service, reference = service_of(request), request.path_params.get("model")
    if reference and "idempotency-key" not in request.headers:  # A retry may outlive the model that it was sent to.
        await service.resolve(request)
    call = await service.call(request)
    making = _Making(service, operation, call, reference, parts, await _retry(request, call))
    earlier = await making.earlier()
    if not earlier and reference:
        call.subject = await making.parent()
    if prefers_async(request):
        return await as_job(service, partial(making.as_job, earlier), making.retry)
    if not earlier:
        made = await making.run(request)
        if isinstance(made, Created):
            entry = Entry(made.model.summary.id, made.model.summary_json, [made.alias] if made.alias else [])
            return _reply(request, entry, made.tables)
        earlier = made
    tables = {}
    if orjson.loads(earlier.summary_json)["options"]["include"]:
        model = await service.catalog.load(earlier.id or "", ROWS)
        tables = await service.run(fitting.repeat, Call(Blob(), subject=model), request)
    return _reply(request, earlier, tables)


@dataclass(frozen=True)
class _Making:
    service: Service
    operation: Operation[Created]
    call: Call
    reference: str | None
    parts: tuple[str, ...]
    retry: IdempotencyKey | None

    async def earlier(self) -> Entry | None:
        return await self.service.database.read(models.made_by, self.retry) if self.retry else None

    async def parent(self) -> Packed:
        return (await self.service.catalog.open(self.reference or "", self.parts, fresh=True))[1]

    async def as_job(self, earlier: Entry | None, job_id: str, report: Callable[[float], None]) -> None:
        made = earlier or await self.run(None, job_id, report)
        if isinstance(made, Entry):
            await self.service.database.write(jobs.succeed, job_id, made.id)

    async def run(
        self, caller: Request | None, job_id: str | None = None, report: Callable[[float], None] = ignore_progress
    ) -> Created | Entry:
        """Compute and store the model. Gives an entry if another try of the same request stored its own first."""
        created = await self.service.run(self.operation, self.call, caller, report)
        if created.model.summary.id is None:
            if job_id:
                raise InvalidOption("A job has only its stored model to give. Leave out store=false, or Prefer.")
            return created
        if not (created.again and created.move_alias and created.alias == self.reference):
            return await self._store(created, job_id)
        again = created.again
        async with self.service.turn_at(created.alias or ""):
            for number in range(MOST_TRIES):
                with suppress(models.Moved):
                    return await self._store(created, job_id, replacing=created.model.summary.parent)
                await asyncio.sleep(random.uniform(0, 0.003 * number))  # So that two replicas fall out of step.
                created = await self.service.run(again, Call(Blob(), subject=await self.parent()), caller, report)
        raise Conflict("Other requests kept moving the alias, and nothing was stored. Send this one again.")

    async def _store(self, created: Created, job_id: str | None, replacing: str | None = None) -> Created | Entry:
        try:
            await self.service.database.write(
                models.insert, created.model, created.alias, created.move_alias, self.retry, job_id, replacing
            )
        except (IntegrityError, models.Repeated):
            if winner := await self.earlier():
                return winner
            raise
        if created.move_alias:
            self.service.catalog.changed()
        return created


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


async def as_job(service: Service, work: Work, retry: IdempotencyKey | None = None) -> Response:
    job = await service.background.start(work, service.runner.admission.reserve(), retry)
    location = f"{service.settings.root_path}/v1/jobs/{job['id']}"
    return respond_json(job, 202, {"location": location, "preference-applied": "respond-async"})


async def _retry(request: Request, call: Call) -> IdempotencyKey | None:
    if (key := request.scope["by_name"].get("idempotency-key")) is None:
        return None
    if not key:
        raise InvalidOption("Idempotency-Key is empty. Send a key of your own for each request, or no such header.")
    content = await asyncio.to_thread(multipart.digest, call.body, call.content_type)
    asked = dumps([request.scope["path"], sorted(call.query, key=lambda pair: pair[0])])
    digests = (hashlib.sha256(key.encode()).hexdigest(), hashlib.sha256(asked + content).hexdigest())
    return IdempotencyKey(*digests, request.path_params.get("model"))
