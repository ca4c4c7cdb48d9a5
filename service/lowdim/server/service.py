"""The parts of one server process, and how a request becomes an operation."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar
from urllib.parse import parse_qsl
from weakref import WeakValueDictionary

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from lowdim.errors import InvalidOption, UnsupportedFormat
from lowdim.options import Chosen, parse_options
from lowdim.persistence.container import PARTS, Packed
from lowdim.resources import Outgrown, ignore_progress
from lowdim.server.background import Background
from lowdim.server.bodies import Receiver, respond
from lowdim.server.settings import Settings
from lowdim.server.store.catalog import Catalog
from lowdim.server.store.database import Database
from lowdim.server.tasks.call import Call, ModelNeeded, Reply, StorageRoots
from lowdim.server.workers.cluster import map_parts
from lowdim.server.workers.runner import Runner
from lowdim.server.workers.scratch import Scratch
from lowdim.spool import IN_MEMORY, Blob

Result = TypeVar("Result")
Operation = Callable[[Call], Result]

NO_BODY = Blob()
FIT, ROWS, WHOLE = ("fit",), ("fit", "rows", "limits", "gaps"), PARTS


class Service:
    def __init__(self, settings: Settings, scratch: Scratch, runner: Runner, database: Database) -> None:
        self.settings, self.runner, self.database, self._scratch = settings, runner, database, scratch
        self.receiver = Receiver(settings, runner.admission.require_room)
        self.catalog = Catalog(database, settings.data_dir)
        self.background = Background(database, scratch)
        self._turns = WeakValueDictionary[str, asyncio.Lock]()
        self._places = StorageRoots(settings.sources, settings.sinks, partial(map_parts, settings.dask_scheduler))

    async def resolve(self, request: Request) -> str:
        """The ID of the model that the path names."""
        model_id = request.scope["model_id"] = await self.catalog.resolve(request.scope["path_params"]["model"])
        return model_id

    async def model(self, request: Request, parts: tuple[str, ...]) -> Packed:
        request.scope["model_id"], model = await self.catalog.open(request.scope["path_params"]["model"], parts)
        return model

    def turn_at(self, alias: str) -> asyncio.Lock:
        """Give the lock under which this process's requests build on an alias one after another."""
        return self._turns.setdefault(alias, asyncio.Lock())

    async def call(self, request: Request, model: Packed | None = None, argument: str | None = None) -> Call:
        headers, body = request.scope["by_name"], NO_BODY
        if request.scope["method"] in ("POST", "PUT"):
            if headers.get("content-encoding", "gzip").lower() not in ("gzip", "x-gzip", "identity"):
                raise UnsupportedFormat("Of content encodings, only gzip is read. Send the body gzipped, or as it is.")
            body = await self.receiver.body(request)
        places = None if request.scope["read_only"] else self._places
        return Call(
            body, headers.get("content-type", ""), query_of(request), headers.get("accept", ""), model, places, argument
        )

    async def run(
        self,
        operation: Operation[Result],
        call: Call,
        caller: Request | None,
        report: Callable[[float], None] = ignore_progress,
    ) -> Result:
        """Inline if it is small, else in a worker, where it stops if its `caller` hangs up. It uses up the body."""
        try:
            try:
                return self.runner.inline(operation, call)
            except Outgrown as outgrown:
                need = Outgrown(outgrown.memory, math.inf if call.body.size > IN_MEMORY else outgrown.seconds)
            if caller is None:
                return await self.runner.offload(operation, call, need, report)
            with self.runner.admission.reserve():
                return await _while_connected(caller, self.runner.offload(operation, call, need, report))
        except ModelNeeded as needed:
            _, other = await self.catalog.open(needed.reference, ROWS, fresh=True)
            return await self.run(operation, replace(call, references={needed.reference: other}), caller, report)
        finally:
            call.body.close()

    async def answer(
        self, request: Request, operation: Operation[Reply], call: Call, headers: dict[str, str] | None = None
    ) -> Response:
        return as_response(await self.run(operation, call, request), headers)

    def close(self) -> None:
        self.runner.close()
        self.database.close()
        self._scratch.remove(self._scratch.path)


def as_response(reply: Reply, headers: dict[str, str] | None = None) -> Response:
    return respond(reply.body, reply.media_type, reply.headers | (headers or {}))


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


def query_of(request: Request) -> list[tuple[str, str]]:
    query = request.scope["query_string"]
    try:
        return parse_qsl(query.decode(), keep_blank_values=True, errors="strict") if query else []
    except UnicodeDecodeError:
        raise InvalidOption("The query string is not UTF-8. Percent-encode it from UTF-8.") from None


def options_of(request: Request, kind: type[Chosen]) -> Chosen:
    return parse_options(kind, query_of(request), {})


async def _while_connected(request: Request, work: Awaitable[Result]) -> Result:
    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(hang_up())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
