"""What handlers ask FastAPI for: the exchange, a stored model, an upload, and the headers that they act on."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Header, Path, Request

from lowdim.errors import UnsupportedFormat
from lowdim.io.readers.unwrapping import undeflated
from lowdim.options import Options
from lowdim.persistence.container import FIT, LIMITS, PackedModel, Parts
from lowdim.server.auth import Permission
from lowdim.server.exchange import Exchange
from lowdim.server.tasks.upload import Upload

ENCODINGS = ("gzip", "x-gzip", "deflate", "identity")


async def _exchange(request: Request) -> Exchange:
    return Exchange.of(request.scope)


Current = Annotated[Exchange, Depends(_exchange)]
ModelName = Annotated[str, Path(description="A model's ID, or an alias.")]
Prefer = Annotated[str | None, Header(alias="Prefer", description="`respond-async` gives a 202 and a job.")]
IfNoneMatch = Annotated[
    str | None, Header(alias="If-None-Match", description="An earlier `ETag`, for a 304 if it holds.")
]


@dataclass(frozen=True)
class Load:
    """Loads some parts of the model that the path names."""

    parts: Parts

    async def __call__(self, request: Request, model: ModelName) -> PackedModel:
        """Serve as a dependency."""
        return await Exchange.of(request.scope).open_model(model, self.parts)


Fitted = Annotated[PackedModel, Depends(Load(FIT))]
FittedWithLimits = Annotated[PackedModel, Depends(Load(LIMITS))]


@dataclass(frozen=True, eq=False)
class Receive:
    """Receives a body for a task to read, so that neither FastAPI nor pydantic ever parses a matrix."""

    kind: type[Options]
    example: Any = None
    content: dict[str, Any] | None = None
    """The body's schema by media type, where it is not a table or the options themselves."""

    async def __call__(self, request: Request) -> Upload[Any]:
        """Serve as a dependency."""
        return await self.upload(Exchange.of(request.scope))

    async def upload(self, exchange: Exchange) -> Upload[Any]:
        """Receive the request's body."""
        headers, service = exchange.headers, exchange.service
        if (encoding := headers.get("content-encoding", "gzip").lower()) not in ENCODINGS:
            raise UnsupportedFormat("Of content encodings, only gzip and deflate are read. Use one of them, or none.")
        declared = int(headers.get("content-length", 0))
        exchange.body = await service.receiver.body(exchange.receive, declared, exchange.caller.space)
        if encoding == "deflate":
            packed, exchange.body = exchange.body, await exchange.run(partial(undeflated, exchange.body), inline=True)
            packed.close()
        content_type, accept = headers.get("content-type", ""), headers.get("accept", "")
        roots = service.roots.only(exchange.caller.roots) if Permission.WRITE in exchange.caller.allowed else None
        return Upload(self.kind, exchange.body, content_type, exchange.query, accept, roots)


def takes(kind: type[Options], example: Any = None, content: dict[str, Any] | None = None) -> Any:
    """Declare a handler's upload, by the class of its options and an example of its JSON."""
    return Depends(Receive(kind, example, content))
