"""What is added to FastAPI's OpenAPI document: the bodies that it does not parse, and a form that suits generators."""

from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from lowdim.server import problems, schemas
from lowdim.server.dependencies import Receive
from lowdim.server.routing import Route
from lowdim.server.tasks.upload import attachments_of, takes_table

Schema = dict[str, Any]

DESCRIPTION = """Send a matrix; get an exact PCA or PCoA that is kept by ID, with projections, tables and plots.

A table may be JSON, or a file such as CSV, xlsx or Parquet, gzipped or not. An option has one name wherever it
stands: beside `data` in JSON, in the query string, or as a form field.

Every error is a problem document with a stable `code`."""
REFERENCE = "#/components/schemas/{model}"
ATTACHMENTS = {
    "metadata": (schemas.TableInput, "A table about the samples, joined by label."),
    "feature_metadata": (schemas.TableInput, "A table about the features, joined by name."),
    "tree": ({"type": "string"}, "For UniFrac: a tree of the features, in Newick."),
}


def complete(document: Schema, routes: Sequence[Route]) -> Schema:
    """Complete FastAPI's document in place, and give it."""
    components = document["components"]["schemas"]
    for route in (route for route in routes if route.include_in_schema):
        operation = document["paths"][route.path][min(route.methods or "").lower()]
        parameters = operation.get("parameters", [])
        if route.upload:
            parameters += _query_parameters(route.upload)
            operation["requestBody"] = {"required": True, "content": _content(route.upload, route.name, components)}
        operation["parameters"] = sorted(map(_plain_parameter, parameters), key=lambda each: each["in"] == "header")
        errors = operation["responses"]["default"]["content"]
        if errors["application/json"]["schema"]["$ref"].endswith("/Problem"):
            errors[problems.MEDIA_TYPE] = errors.pop("application/json")
    document["components"] = {
        "schemas": {name: _without_defaults(components[name]) for name in sorted(components)},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    document["tags"] = [{"name": tag} for tag in dict.fromkeys(tag for route in routes for tag in route.tags)]
    document["security"] = [{}, {"key": []}]
    return document


def _query_parameters(upload: Receive) -> list[Schema]:
    """None is required, since each may stand in the body."""
    options = upload.kind.model_json_schema()["properties"]
    return [
        {"name": name, "in": "query", "required": False, "schema": schema}
        for name, schema in options.items()
        if schema.get("type") != "object"
    ]


def _content(upload: Receive, operation_id: str, components: Schema) -> Schema:
    if upload.content:
        content = {media_type: {"schema": _schema(shape, components)} for media_type, shape in upload.content.items()}
    else:
        content = _options_and_tables(upload, operation_id, components)
    if upload.example:
        content["application/json"]["example"] = upload.example
    return content


def _options_and_tables(upload: Receive, operation_id: str, components: Schema) -> Schema:
    body = upload.kind.model_json_schema()
    files: dict[str, Any] = {}
    content: dict[str, Any] = {}
    name = upload.kind.__name__
    for attachment in attachments_of(upload.kind):
        shape, description = ATTACHMENTS[attachment]
        body["properties"][attachment] = _schema(shape, components) | {"description": description}
        files[attachment] = schemas.FILE
    if takes_table(upload.kind):
        name = operation_id.title().replace("_", "") + "Request"
        body["properties"] = schemas.TableInput.model_json_schema()["properties"] | body["properties"]
        body.pop("required", None)
        body["properties"]["sparse"] = _schema(schemas.SparseInput, components)
        files = {"data": schemas.FILE, **files}
        any_file = schemas.FILE | {"description": "Any file: its content tells its format."}
        content["application/octet-stream"] = {"schema": any_file}
    if files:
        form = {"type": "object", "properties": files, "required": list(files)[:1]}
        content["multipart/form-data"] = {"schema": form}
    components[name] = body | {"title": name}
    return {"application/json": {"schema": {"$ref": REFERENCE.format(model=name)}}, **content}


def _schema(shape: Any, components: Schema) -> Schema:
    """Give a reference to a class, whose definition joins the components."""
    if isinstance(shape, dict):
        return shape
    listed = TypeAdapter(list[shape]).json_schema(ref_template=REFERENCE)
    components |= listed["$defs"]
    return dict(listed["items"])


def _plain_parameter(parameter: Schema) -> Schema:
    """Give the default only in words. A generated client would send it, and clash with the body's value."""
    schema = {key: value for key, value in parameter["schema"].items() if key != "title"}
    description, default = schema.pop("description", parameter.get("description", "")), schema.pop("default", None)
    if default not in (None, []):
        description += f" Default: `{str(default).lower()}`."
    choices = [choice for choice in schema.pop("anyOf", []) if choice != {"type": "null"}]
    schema |= {"anyOf": choices} if len(choices) > 1 else next(iter(choices), {})
    return parameter | {"description": description, "schema": schema}


def _without_defaults(schema: Schema) -> Schema:
    """Generated clients take a field that has a default for one that is always there, and name types after titles."""
    for field in schema.get("properties", {}).values():
        field.pop("title", None)
        if (default := field.pop("default", None)) not in (None, [], {}):
            field["x-default"] = default
    return schema
