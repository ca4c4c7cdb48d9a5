from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response

from lowdim.models.options import Storing
from lowdim.options import parse_options
from lowdim.server import schemas
from lowdim.server.bodies import respond_json
from lowdim.server.caching import not_modified, validators
from lowdim.server.creating import shown
from lowdim.server.routing import Routes
from lowdim.server.service import options_of, service_of
from lowdim.server.store import aliases, jobs, models
from lowdim.server.store.catalog import require_plain
from lowdim.server.tasks.call import Call

route = Routes("Managing")


@route("GET", "/v1/models", schemas.ModelPage, options=schemas.ModelsQuery)
async def list_models(request: Request) -> Response:
    """List models, newest first."""
    service, query = service_of(request), options_of(request, schemas.ModelsQuery)
    entries, token = await service.database.read(models.newest, **dict(query))
    return respond_json(
        {"models": [shown(entry, service.settings.root_path) for entry in entries], "next_page_token": token}
    )


@route("GET", "/v1/models/{model}", schemas.Model, headers=("If-None-Match",))
async def get_model(request: Request) -> Response:
    """A model's summary."""
    service = service_of(request)
    entry = await service.database.read(models.entry, require_plain(request.path_params["model"], models.missing))
    request.scope["model_id"], headers = entry.id, validators(entry.id, entry.aliases)
    return not_modified(request, headers) or respond_json(shown(entry, service.settings.root_path), headers=headers)


@route("DELETE", "/v1/models/{model}", {204: None})
async def delete_model(request: Request) -> Response:
    """Delete a model.

    It is a 409 while an alias points at it.
    """
    service = service_of(request)
    model_id = await service.database.write(models.delete, require_plain(request.path_params["model"], models.missing))
    request.scope["model_id"] = model_id
    service.catalog.changed(deleted=model_id)
    await service.database.erase()
    return Response(status_code=204)


@route("GET", "/v1/aliases", schemas.AliasList)
async def list_aliases(request: Request) -> Response:
    """List aliases."""
    return respond_json({"aliases": await service_of(request).database.read(aliases.every)})


@route("GET", "/v1/aliases/{alias}", schemas.Alias, headers=("If-None-Match",))
async def get_alias(request: Request) -> Response:
    """The model that an alias points at."""
    alias = require_plain(request.path_params["alias"], aliases.missing)
    response = _alias(request, await service_of(request).database.read(aliases.target, alias))
    return not_modified(request, {"etag": response.headers["etag"]}) or response


@route(
    "PUT",
    "/v1/aliases/{alias}",
    schemas.Alias,
    body=schemas.AliasTarget,
    example={"model_id": "pca_5f0c2a9d41b7e3860a1c"},
    headers=("If-Match", "If-None-Match"),
)
async def put_alias(request: Request) -> Response:
    """Point an alias at a model, in one step."""
    service, alias = service_of(request), request.path_params["alias"]
    parse_options(Storing, [("alias", alias)], {})
    reference = require_plain(await service.run(_target, await service.call(request), request), models.missing)
    model_id = await service.database.write(_point, alias, reference, _precondition(request))
    service.catalog.changed()
    return _alias(request, model_id)


@route("DELETE", "/v1/aliases/{alias}", {204: None}, headers=("If-Match", "If-None-Match"))
async def delete_alias(request: Request) -> Response:
    """Delete an alias. Its model stays."""
    service = service_of(request)
    alias = require_plain(request.path_params["alias"], aliases.missing)
    await service.database.write(aliases.delete, alias, _precondition(request))
    service.catalog.changed()
    return Response(status_code=204)


@route("GET", "/v1/jobs", schemas.JobPage, options=schemas.PageQuery)
async def list_jobs(request: Request) -> Response:
    """List jobs, newest first."""
    query = options_of(request, schemas.PageQuery)
    found, token = await service_of(request).database.read(jobs.newest, query.page_size, query.page_token)
    return respond_json({"jobs": found, "next_page_token": token})


@route("GET", "/v1/jobs/{id}", schemas.Job)
async def get_job(request: Request) -> Response:
    """A job's status and progress."""
    job_id = require_plain(request.path_params["id"], jobs.missing)
    return respond_json(await service_of(request).database.read(jobs.get, job_id))


@route("DELETE", "/v1/jobs/{id}", schemas.Job)
async def cancel_job(request: Request) -> Response:
    """Cancel a job.

    Its work stops, and nothing is stored. A job that has already ended stays as it is.
    """
    job_id = require_plain(request.path_params["id"], jobs.missing)
    return respond_json(await service_of(request).database.write(jobs.cancel, job_id))


def _target(call: Call) -> str:
    return call.unpack(schemas.AliasTarget)[1].model_id


def _point(connection: Connection, alias: str, reference: str, precondition: aliases.Precondition) -> str:
    model_id = models.pinned(connection, reference)
    aliases.move(connection, alias, model_id, precondition)
    return model_id


def _precondition(request: Request) -> aliases.Precondition:
    """An alias's entity tag is its model's ID, in quotes."""

    def model_ids(header: str) -> set[str] | None:
        tags = request.headers.getlist(header)
        return {tag.strip().removeprefix("W/").strip('"') for tag in ",".join(tags).split(",")} if tags else None

    return aliases.Precondition(model_ids("if-match"), model_ids("if-none-match"))


def _alias(request: Request, model_id: str) -> Response:
    request.scope["model_id"] = model_id
    return respond_json(
        {"alias": request.path_params["alias"], "model_id": model_id},
        headers={"etag": f'"{model_id}"', "cache-control": "private, no-cache"},
    )
