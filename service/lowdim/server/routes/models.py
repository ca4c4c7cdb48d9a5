"""Routes that list, show and delete models."""

from datetime import datetime
from typing import Annotated

from fastapi import Query, Response

from lowdim.methods.summary import Method
from lowdim.options import Name, Options, option
from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.bodies import respond_json
from lowdim.server.caching import not_modified, validators
from lowdim.server.creating import shown
from lowdim.server.dependencies import Current, IfNoneMatch, ModelName
from lowdim.server.routing import allow, new_router
from lowdim.server.schemas import NOT_MODIFIED
from lowdim.server.store import models
from lowdim.server.store.catalog import require_plain

router = new_router("Managing", "/v1/models")


class PageQuery(Options):
    """Which page of a list to give."""

    page_size: int = option(50, "The most items to give.", ge=1, le=1000)
    page_token: str | None = option(None, "The `next_page_token` of the page before.")


class ModelsQuery(PageQuery):
    """Which models to list."""

    method: Method | None = option(None, "Only models of this method.")
    name: Name | None = option(None, "Only models of exactly this name.")
    search: Name | None = option(None, "Only models with this in their name, ID or aliases.")
    created_before: datetime | None = option(None, "Only models older than this. UTC, unless it has an offset.")


@router.get("", dependencies=[allow(Permission.READ)], response_model=schemas.ModelPage)
async def list_models(exchange: Current, query: Annotated[ModelsQuery, Query()]) -> Response:
    """List models, newest first."""
    entries, token = await exchange.space.read(models.newest, **dict(query))
    listed = [shown(entry, exchange.service.settings.root_path) for entry in entries]
    return respond_json({"models": listed, "next_page_token": token})


@router.get("/{model}", dependencies=[allow(Permission.READ)], response_model=schemas.Model, responses=NOT_MODIFIED)
async def get_model(exchange: Current, model: ModelName, if_none_match: IfNoneMatch = None) -> Response:
    """Get a model's summary."""
    entry = await exchange.space.read(models.entry, require_plain(model, models.missing))
    exchange.model_id, headers = entry.id, validators(entry.id, entry.aliases, entry.expires_at)
    prefix = exchange.service.settings.root_path
    return not_modified(if_none_match, headers) or respond_json(shown(entry, prefix), headers=headers)


@router.delete("/{model}", dependencies=[allow(Permission.WRITE)], status_code=204)
async def delete_model(exchange: Current, model: ModelName) -> None:
    """Delete a model.

    It is a 409 while an alias points at it.
    """
    service = exchange.service
    exchange.model_id = await exchange.space.clean_up(models.delete, require_plain(model, models.missing))
    service.catalog.changed(exchange.model_id)
    await service.database.erase()
