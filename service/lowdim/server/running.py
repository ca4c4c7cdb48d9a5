"""Work that is run for its caller, or as a job if the caller prefers that."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from starlette.responses import Response

from lowdim.errors import InvalidOption, TooLarge
from lowdim.server.auth import Permission
from lowdim.server.bodies import respond_json
from lowdim.server.exchange import NO_BODY, Exchange
from lowdim.server.store import jobs
from lowdim.server.store.idempotency import IdempotencyKey
from lowdim.server.tasks.replies import Reply
from lowdim.server.workers.runner import Report, Task

Result = TypeVar("Result")

LARGEST_RESULT = 4_000_000  # Bytes that a job's record may hold.


@dataclass(frozen=True)
class Run:
    """Runs one request's tasks: while its caller waits, or with a `job_id` on their own."""

    exchange: Exchange
    body_size: int = 0
    job_id: str | None = None
    report: Report | None = None

    async def __call__(self, task: Task[Result], *, inline: bool = False) -> Result:
        """Run a task, and give its result. With `inline`, it may start on the event loop."""
        if self.report is None:
            return await self.exchange.run(task, inline=inline)
        space = self.exchange.caller.space
        return await self.exchange.service.run(task, self.body_size, space, inline=inline, report=self.report)


def wants_job(prefer: str | None) -> bool:
    """Tell whether a `Prefer` header asks for a job."""
    return "respond-async" in (prefer or "").lower()


async def start_job(
    exchange: Exchange,
    work: Callable[[Run], Awaitable[object]],
    key: IdempotencyKey | None = None,
    *,
    is_private: bool = False,
) -> Response:
    """Begin work as a job, which takes over the request's body, and give the 202."""
    service, body = exchange.service, exchange.body

    async def as_job(job_id: str, report: Report) -> None:
        try:
            await work(Run(exchange, body.size, job_id, report))
        finally:
            body.close()

    origin = jobs.Origin(exchange.caller, key, is_private)
    job = await service.jobs.start(as_job, service.runner.admission.reserve(exchange.caller.space), origin)
    exchange.body = NO_BODY
    location = f"{service.settings.root_path}/v1/jobs/{job['id']}"
    return respond_json(job, 202, {"location": location, "preference-applied": "respond-async"})


async def answer_or_start_job(exchange: Exchange, task: Task[Reply], prefer: str | None) -> Response:
    """Answer with a task's reply, or if the caller prefers with a job, whose `result` that reply will be."""
    if not wants_job(prefer):
        exchange.could_be_job = True
        return await exchange.answer(task)

    async def work(run: Run) -> None:
        result = _as_result(await run(task))
        await exchange.service.database.write(jobs.succeed, run.job_id or "", exchange.model_id, result)

    return await start_job(exchange, work, is_private=exchange.scope["route"].permission is not Permission.READ)


def _as_result(reply: Reply) -> str:
    try:
        if reply.media_type != "application/json":
            raise InvalidOption("A job's result is JSON. Ask for that format, or leave out the Prefer header.")
        if sum(piece.size for piece in reply.body) > LARGEST_RESULT:
            raise TooLarge(f"A job keeps a result of up to {LARGEST_RESULT / 1e6:g} MB. Leave out the Prefer header.")
        return b"".join(chunk for piece in reply.body for chunk in piece.chunks()).decode()
    finally:
        for piece in reply.body:
            piece.close()
