"""One request, and what is learned about it on its way. Every layer and handler shares this object."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope

from lowdim.errors import Error, Forbidden, InvalidOption, OutOfTime
from lowdim.persistence.container import PackedModel, Parts
from lowdim.server.auth import ANYONE, Caller, Permission
from lowdim.server.bodies import respond
from lowdim.server.privacy import without_training_labels
from lowdim.server.service import Service
from lowdim.server.store.spaces import Space
from lowdim.server.tasks.replies import Reply
from lowdim.server.workers.runner import Task
from lowdim.spool import Blob

Result = TypeVar("Result")

NO_BODY = Blob()


@dataclass(slots=True)
class Exchange:
    """A request's facts, and the ways to run work for it."""

    service: Service
    scope: Scope
    receive: Receive
    headers: dict[str, str]
    """By lower-case name."""
    body: Blob = NO_BODY
    """Once it has been received. Its file is removed when the request ends, unless a job takes it over."""
    caller: Caller = ANYONE
    opened: PackedModel | None = None
    """The model that `open_model` gave last."""
    model_id: str | None = None
    """The model that answers, for the reply's headers and the log."""
    could_be_job: bool = False
    """Whether `Prefer: respond-async` would make a job of this very request."""
    problem_code: str | None = None
    status: int | None = None
    """None until the reply has begun."""

    @staticmethod
    def of(scope: Scope) -> "Exchange":
        """Give the exchange that the middleware began for a request."""
        exchange: Exchange = scope["state"]["exchange"]
        return exchange

    @property
    def query(self) -> list[tuple[str, str]]:
        """Give the pairs of the query string."""
        query = self.scope["query_string"]
        try:
            return parse_qsl(query.decode(), keep_blank_values=True, errors="strict") if query else []
        except UnicodeDecodeError:
            raise InvalidOption("The query string is not UTF-8. Percent-encode it from UTF-8.") from None

    @property
    def space(self) -> Space:
        """Give the part of the store that the caller works in."""
        if not self.caller.allowed:
            raise Forbidden("This route asks for no key, so it has no space to work in.")
        return Space(self.caller.space, self.service.database, self.service.catalog)

    def as_told(self, problem: Error) -> Error:
        """Give a refusal in words that the caller may see."""
        if self.opened is None or Permission.READ in self.caller.allowed:
            return problem
        return without_training_labels(problem, self.opened)

    async def open_model(self, reference: str, parts: Parts) -> PackedModel:
        """Give these parts of the model that an ID or an alias names, as the one that answers."""
        packed = self.opened = await self.space.open(reference, parts)
        self.model_id = packed.id
        return packed

    async def run(self, task: Task[Result], *, inline: bool = False) -> Result:
        """Run a task in a worker, where it stops if the caller hangs up.

        With `inline`, it is first tried on the event loop. Only a task that checks the deadline as it goes may ask so.
        """
        return await self.service.run(
            task, self.body.size, self.caller.space, inline=inline, watch=self._while_connected
        )

    async def answer(self, task: Task[Reply], *, inline: bool = False) -> Response:
        """Run a task, and give its reply as the response."""
        reply = await self.run(task, inline=inline)
        return respond(reply.body, reply.media_type, reply.headers)

    async def _while_connected(self, work: Awaitable[Result]) -> Result:
        async def hang_up() -> None:
            while (await self.receive())["type"] != "http.disconnect":
                pass

        working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(hang_up())
        try:
            await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
            if working.cancel():
                await asyncio.wait([working])  # The body's file must outlast the worker that reads it.
                raise ClientDisconnect
            return working.result()
        except OutOfTime as error:
            if not self.could_be_job:
                raise
            raise error.reworded(f"{error} Or send it with the header Prefer: respond-async, as a job.") from None
        finally:
            working.cancel()
            leaving.cancel()
