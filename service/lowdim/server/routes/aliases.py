"""Routes for aliases. An alias's entity tag is its model's ID, in quotes."""

from typing import Annotated, Any

from fastapi import Depends, Header, Path, Response

from lowdim.methods.options import Naming
from lowdim.options import parse_options
from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.bodies import respond_json
from lowdim.server.caching import not_modified
from lowdim.server.dependencies import Current, IfNoneMatch, takes
from lowdim.server.exchange import Exchange
from lowdim.server.routing import allow, new_router
from lowdim.server.schemas import NOT_MODIFIED
from lowdim.server.store import aliases, models
from lowdim.server.store.aliases import Precondition
from lowdim.server.store.catalog import require_plain
from lowdim.server.tasks.upload import AliasTarget, Upload

router = new_router("Managing", "/v1/aliases")

AliasName = Annotated[str, Path(description="Letters, digits and `._-`.")]
TARGET = {"model_id": "pca_5f0c2a9d41b7e3860a1c"}


async def _precondition(
    if_match: Annotated[str | None, Header(alias="If-Match", description="The alias's `ETag`, or a 412.")] = None,
    if_none_match: Annotated[
        str | None, Header(alias="If-None-Match", description="`*`: a 412 unless it is new.")
    ] = None,
) -> Precondition:
    return Precondition(_model_ids(if_match), _model_ids(if_none_match))


def _model_ids(tags: str | None) -> set[str] | None:
    return None if tags is None else {tag.strip().removeprefix("W/").strip('"') for tag in tags.split(",")}


Guard = Annotated[Precondition, Depends(_precondition)]


@router.get("", dependencies=[allow(Permission.READ)])
async def list_aliases(exchange: Current) -> schemas.AliasList:
    """List aliases."""
    return schemas.AliasList.model_validate({"aliases": await exchange.space.read(aliases.every)})


@router.get("/{alias}", dependencies=[allow(Permission.READ)], response_model=schemas.Alias, responses=NOT_MODIFIED)
async def get_alias(exchange: Current, alias: AliasName, if_none_match: IfNoneMatch = None) -> Response:
    """Get the model that an alias points at."""
    model_id = await exchange.space.read(aliases.target, require_plain(alias, aliases.missing))
    return not_modified(if_none_match, _validators(model_id)) or _shown(exchange, alias, model_id)


@router.get("/{alias}/history", dependencies=[allow(Permission.READ)])
async def get_alias_history(exchange: Current, alias: AliasName) -> schemas.AliasHistory:
    """List the models that an alias has pointed at.

    These are its last 100 moves, newest first. To roll back, PUT an earlier `model_id`.
    """
    history = await exchange.space.read(aliases.history, require_plain(alias, aliases.missing))
    return schemas.AliasHistory.model_validate({"history": history})


@router.put("/{alias}", dependencies=[allow(Permission.WRITE)], response_model=schemas.Alias)
async def put_alias(
    exchange: Current, alias: AliasName, guard: Guard, upload: Annotated[Upload[Any], takes(AliasTarget, TARGET)]
) -> Response:
    """Point an alias at a model, in one step."""
    parse_options(Naming, [("alias", alias)], {})
    target = await exchange.run(upload.options, inline=True)
    reference = require_plain(target.model_id, models.missing)
    model_id = await exchange.space.write(models.point_alias, alias, reference, guard)
    exchange.service.catalog.changed()
    return _shown(exchange, alias, model_id)


@router.delete("/{alias}", dependencies=[allow(Permission.WRITE)], status_code=204)
async def delete_alias(exchange: Current, alias: AliasName, guard: Guard) -> None:
    """Delete an alias and its history.

    Its model stays. If this was its last alias, its `expires_in` starts again.
    """
    await exchange.space.clean_up(aliases.delete, require_plain(alias, aliases.missing), guard)
    exchange.service.catalog.changed()


def _shown(exchange: Exchange, alias: str, model_id: str) -> Response:
    exchange.model_id = model_id
    return respond_json({"alias": alias, "model_id": model_id}, headers=_validators(model_id))


def _validators(model_id: str) -> dict[str, str]:
    return {"etag": f'"{model_id}"', "cache-control": "private, no-cache"}
