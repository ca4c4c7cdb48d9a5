"""The way of every request that makes a model: look for an earlier try, compute, commit, reply."""

import asyncio
import hashlib
import random
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import Depends, Header, Request, Response

from lowdim.errors import Conflict, InvalidOption
from lowdim.io.writers import dumps
from lowdim.methods.summary import offered_routes, without_row_labels
from lowdim.persistence.container import ROWS, PackedModel, Parts
from lowdim.resources import Allowance, as_granted
from lowdim.server.auth import Permission
from lowdim.server.bodies import respond
from lowdim.server.dependencies import Prefer
from lowdim.server.exchange import Exchange
from lowdim.server.running import Run, start_job, wants_job
from lowdim.server.store import jobs, models
from lowdim.server.store.idempotency import IdempotencyKey, Spent
from lowdim.server.store.models import Entry, Insertion
from lowdim.server.store.refusals import Clash
from lowdim.server.store.schema import qualified
from lowdim.server.tasks import fitting, multipart
from lowdim.server.tasks.fitting import Created, ModelNeeded
from lowdim.server.tasks.upload import Upload
from lowdim.spool import Blob

MOST_TRIES = 25

MakeTask = Callable[[Upload[Any], Any], Created]
"""Takes an upload, and the stored model that it needs if it needs one."""
KeyHeader = Annotated[
    str | None, Header(alias="Idempotency-Key", description="A retry with this key gets the same model.")
]


class ModelMaker:
    """Makes the one model of a request."""

    def __init__(self, exchange: Exchange, key: str | None, *, as_job: bool) -> None:
        self._exchange, self._service, self._key_text, self._as_job = exchange, exchange.service, key, as_job
        self._caller, self._space = exchange.caller, exchange.space
        self._may_store = Permission.WRITE in exchange.caller.allowed
        self._key: IdempotencyKey | None = None
        self._parent_name: str | None = None
        self._parts: Parts = ()

    async def fit(self, method: fitting.Method, upload: Upload[Any]) -> Response:
        """Fit a model. Only the task learns whether it is to be stored, since options may stand in the body."""
        return await self.make(partial(fitting.fit, method, may_store=self._may_store), upload, inline=True)

    async def change(self, task: MakeTask, upload: Upload[Any], parent: str, parts: Parts) -> Response:
        """Make a model from these parts of another. If that moves the parent's own alias, no other change is lost."""
        self._parent_name, self._parts = parent, parts
        return await self.make(task, upload, inline=True)

    async def make(self, task: MakeTask, upload: Upload[Any], *, inline: bool = False) -> Response:
        """Make a model, unless an earlier try of the same request has made it."""
        if self._as_job:
            self._caller.require(Permission.WRITE, "A fit as a job stores its model, and so")
        # A caller who stores nothing can always retry, and must not be given the model of another's request.
        self._key = await self._idempotency_key(upload) if self._may_store else None
        earlier = await self._earlier()
        parent = await self._parent() if self._parent_name and not earlier else None

        async def work(run: Run) -> Created | Entry:
            made = earlier or await self._commit(await self._compute(partial(task, upload), parent, run, inline), run)
            if run.job_id and isinstance(made, Entry):
                await self._service.database.write(jobs.succeed, run.job_id, made.id)
            return made

        if self._as_job:
            return await start_job(self._exchange, work, self._key)
        self._exchange.could_be_job = self._may_store
        return await self._reply(await work(Run(self._exchange)))

    async def _idempotency_key(self, upload: Upload[Any]) -> IdempotencyKey | None:
        if self._key_text is None:
            return None
        if not self._key_text:
            raise InvalidOption("Idempotency-Key is empty. Send a key of your own for each request, or no such header.")
        limits = Allowance(max_body_bytes=self._service.settings.max_body_bytes)
        content = await asyncio.to_thread(as_granted, limits, multipart.digest, upload.body, upload.content_type)
        asked = dumps([self._exchange.scope["path"], sorted(upload.query, key=lambda pair: pair[0])])
        digest, fingerprint = (hashlib.sha256(data).hexdigest() for data in (self._key_text.encode(), asked + content))
        return IdempotencyKey(qualified(self._space.name, digest), fingerprint)

    async def _earlier(self) -> Entry | None:
        return await self._space.read(models.made_by, self._key) if self._key else None

    async def _parent(self) -> PackedModel:
        return await self._space.open(self._parent_name or "", self._parts, fresh=True)

    async def _compute(
        self, task: Callable[[Any], Created], parent: PackedModel | None, run: Run, inline: bool
    ) -> Created:
        try:
            return await run(partial(task, parent), inline=inline)
        except ModelNeeded as needed:
            self._caller.require(Permission.READ, "align_to")
            reference = await self._space.open(needed.reference, ROWS, fresh=True)
            return await run(partial(task, reference), inline=inline)

    async def _commit(self, created: Created, run: Run) -> Created | Entry:
        """Store the model. If its parent's alias has moved on, make the same change to what the alias now holds."""
        if not (created.again and created.move_alias and created.alias == self._parent_name):
            return await self._insert(created, run, replaces_parent=False)
        again = created.again
        async with self._service.turn_at(self._space.name, created.alias or ""):
            for number in range(MOST_TRIES):
                with suppress(models.Moved):
                    return await self._insert(created, run, replaces_parent=True)
                await asyncio.sleep(random.uniform(0, 0.003 * number))  # So that two replicas fall out of step.
                created = await run(partial(again, await self._parent()), inline=True)
        raise Conflict("Other requests kept moving the alias, and nothing was stored. Send this one again.")

    async def _insert(self, created: Created, run: Run, *, replaces_parent: bool) -> Created | Entry:
        """Gives an entry in place of the model if another try of the same request got there first."""
        if created.packed is None and run.job_id:
            raise InvalidOption("A job has only its stored model to give. Leave out store=false, or the Prefer header.")
        if created.packed is None:
            return created
        self._caller.require(Permission.WRITE, "Storing a model")
        new = Insertion(
            created.summary,
            created.packed,
            created.alias,
            created.move_alias,
            self._key,
            run.job_id,
            builds_on_parent=self._parent_name is not None,
            replaces_parent=replaces_parent,
            expires_at=created.expires_at,
        )
        try:
            await self._space.write(models.insert, new)
        except Clash:
            if winner := await self._earlier():
                return winner
            raise Conflict("Another try of this request ended at the same moment. Send it again.") from None
        except Spent:
            if replaces_parent:  # Its change lives on in what the alias holds.
                return await self._space.read(models.entry, created.alias or "")
            raise Conflict("This request has already been carried out, and its model is no longer stored.") from None
        if created.move_alias:
            self._service.catalog.changed()
        return created

    async def _reply(self, made: Created | Entry) -> Response:
        if isinstance(made, Created):
            summary_json = made.packed.summary_json if made.packed else made.summary.model_dump_json().encode()
            entry = Entry(made.summary.id, summary_json, [made.alias] if made.alias else [], made.expires_at)
            tables = made.tables
        else:
            entry, tables = made, await self._repeated_tables(made)
        prefix, self._exchange.model_id = self._service.settings.root_path, entry.id
        body = [Blob(dumps(shown(entry, prefix))[:-1])]
        for name, table in tables.items():
            body += [Blob(b',"%b":' % name.encode()), *table]
        headers = {"location": f"{prefix}/v1/models/{entry.id}"} if entry.id else None
        return respond([*body, Blob(b"}")], headers=headers, status=201 if entry.id else 200)

    async def _repeated_tables(self, entry: Entry) -> dict[str, list[Blob]]:
        if not orjson.loads(entry.summary_json)["options"]["include"]:
            return {}
        packed = await self._space.open(entry.id or "", ROWS)
        return await self._exchange.run(partial(fitting.repeat_tables, packed), inline=True)


async def _maker(request: Request, key: KeyHeader = None, prefer: Prefer = None) -> ModelMaker:
    return ModelMaker(Exchange.of(request.scope), key, as_job=wants_job(prefer))


Maker = Annotated[ModelMaker, Depends(_maker)]


def shown(entry: Entry, prefix: str) -> dict[str, Any]:
    """Give a model's summary with what is not stored in it: its aliases, its expiry, and links to what it can give."""
    summary: dict[str, Any] = orjson.loads(entry.summary_json)
    base = f"{prefix}/v1/models/{entry.id}"
    links = {"self": base, **{name.replace("-", "_"): f"{base}/{name}" for name in offered_routes(summary)}}
    links["explorer"] = f"{prefix}/?model={entry.id}"
    added = {"aliases": entry.aliases, "expires_at": entry.expires_at, "links": links if entry.id else {}}
    return summary | {"options": without_row_labels(summary["options"])} | added
