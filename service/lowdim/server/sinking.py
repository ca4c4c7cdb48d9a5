"""The way of a `transform` from a source to a sink: fill a hidden folder, then publish it or remove it."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from lowdim.errors import InvalidOption, Unavailable
from lowdim.io.sinks import Sink
from lowdim.resources import ignore_progress
from lowdim.server.bodies import respond_json
from lowdim.server.creating import as_job, prefers_async
from lowdim.server.service import Service, service_of
from lowdim.server.store import jobs
from lowdim.server.tasks import applying
from lowdim.server.tasks.call import Call


async def write_to(sink: Sink, request: Request, call: Call) -> Response:
    service = service_of(request)
    if "idempotency-key" in request.headers:
        raise InvalidOption("Idempotency-Key has no effect on a sink, which is never written twice. Leave it out.")
    if prefers_async(request):
        return await as_job(service, partial(_write, service, sink, call, None))
    return respond_json(await _write(service, sink, call, request), 201)


async def _write(
    service: Service,
    sink: Sink,
    call: Call,
    caller: Request | None,
    job_id: str | None = None,
    report: Callable[[float], None] = ignore_progress,
) -> dict[str, Any]:
    try:
        written = await service.run(partial(applying.transform_files, sink), call, caller, report)
        if job_id:
            await service.database.write(jobs.pass_the_point_of_return, job_id)
        await asyncio.to_thread(sink.publish)
    except Unavailable:
        await asyncio.to_thread(sink.require_new)  # Another request may have won the name, and swept our folder.
        raise
    finally:
        await asyncio.shield(asyncio.to_thread(sink.discard))
    if job_id:
        await service.database.write(jobs.succeed, job_id, call.model.summary.id)
    return written
