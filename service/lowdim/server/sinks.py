"""The way of a `transform` from a source to a sink: fill a hidden folder, then publish it or remove it."""

import asyncio
from functools import partial
from typing import Any

from starlette.responses import Response

from lowdim.errors import InvalidOption, Unavailable
from lowdim.io.sinks import Sink
from lowdim.server.bodies import respond_json
from lowdim.server.exchange import Exchange
from lowdim.server.running import Run, start_job
from lowdim.server.store import jobs
from lowdim.server.workers.runner import Task


async def write_to(sink: Sink, fill: Task[dict[str, Any]], exchange: Exchange, *, as_job: bool) -> Response:
    """Run the task that fills a sink, and give the sink its name if that succeeds."""
    if "idempotency-key" in exchange.headers:
        raise InvalidOption("Idempotency-Key has no effect on a sink, which is never written twice. Leave it out.")
    if as_job:
        return await start_job(exchange, partial(_write, sink, fill))
    exchange.could_be_job = True
    return respond_json(await _write(sink, fill, Run(exchange)), 201)


async def _write(sink: Sink, fill: Task[dict[str, Any]], run: Run) -> dict[str, Any]:
    database = run.exchange.service.database
    try:
        written = await run(fill)
        if run.job_id:
            await database.write(jobs.pass_the_point_of_return, run.job_id)
        await asyncio.to_thread(sink.publish)
    except Unavailable:
        await asyncio.to_thread(sink.require_new)  # Another request may have won the name, and swept our folder.
        raise
    finally:
        await asyncio.shield(asyncio.to_thread(sink.discard))
    if run.job_id:
        await database.clean_up(jobs.succeed, run.job_id, run.exchange.model_id)
    return written
