"""What is added to FastAPI's OpenAPI document: the bodies that it does not parse, and a form that suits generators."""

from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from lowdim.preprocessing.steps import STEPS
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
HEADERS = {
    "X-Request-Id": "The ID that was sent, or a new one.",
    "X-Model-Id": "The model that answered, even when an alias was named.",
    "X-Total-Count": "The table's length before paging.",
    "X-Components": "How many components the rows were judged by.",
    "ETag": "For `If-None-Match`, or on an alias for `If-Match`.",
    "Location": "The path of the model or the job that was made.",
    "Retry-After": "With a 503: the seconds to wait.",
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
        for status, response in operation["responses"].items():
            names = _reply_headers(route, status, {parameter["name"] for parameter in parameters})
            response["headers"] = {name: {"$ref": f"#/components/headers/{name}"} for name in names}
            _describe_encodings(response.get("content", {}), components)
        errors = operation["responses"]["default"]["content"]
        if errors["application/json"]["schema"]["$ref"].endswith("/Problem"):
            errors[problems.MEDIA_TYPE] = errors.pop("application/json")
    document["components"] = {
        "schemas": {name: _without_defaults(components[name]) for name in sorted(components)},
        "headers": {name: {"description": text, "schema": {"type": "string"}} for name, text in HEADERS.items()},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    document["tags"] = [{"name": tag} for tag in dict.fromkeys(tag for route in routes for tag in route.tags)]
    document["security"] = [{}, {"key": []}]
    return document


def _reply_headers(route: Route, status: str, parameters: set[str]) -> list[str]:
    makes_model, succeeds = "idempotency-key" in route.headers, status in ("200", "201")
    is_sent = {
        "X-Request-Id": True,
        "X-Model-Id": (succeeds or status == "304") and (makes_model or "{model}" in route.path),
        "X-Total-Count": status == "200" and "offset" in parameters,
        "X-Components": status == "200" and route.path.endswith("}/outliers"),
        "ETag": status in ("200", "304") and ("if-none-match" in route.headers or "{alias}" in route.path),
        "Location": status == "202" or (status == "201" and makes_model),
        "Retry-After": status == "default",
    }
    return [name for name in HEADERS if is_sent[name]]


def _describe_encodings(content: Schema, components: Schema) -> None:
    """Give a table's other encodings the members of its JSON, since a generated client joins all their types.

    The schema has no `type`, so it holds for text, bytes and lists too.
    """
    if "text/csv" not in content:
        return
    as_json = content["application/json"]["schema"]
    name = as_json.get("anyOf", [as_json])[-1]["$ref"].rpartition("/")[2]
    members = {key: components[name][key] for key in ("properties", "required")}
    components[f"Encoded{name}"] = members | {"description": "The same table, in the encoding of its media type."}
    for encoding in content.values():
        encoding.setdefault("schema", {"$ref": REFERENCE.format(model=f"Encoded{name}")})


def _query_parameters(upload: Receive) -> list[Schema]:
    """None is required, since each may stand in the body. `x-step` names the step that one is a parameter of."""
    options = upload.kind.model_json_schema()["properties"]
    if "preprocess" in options:
        for step_name, step in STEPS.items():
            for name in step.parameters():
                options[name]["x-step"] = step_name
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
    """Give the default in words and as `x-default`. Generated clients send a `default`, which may clash with a body."""
    schema = {key: value for key, value in parameter["schema"].items() if key != "title"}
    description, default = schema.pop("description", parameter.get("description", "")), schema.pop("default", None)
    if default not in (None, []):
        description += f" Default: `{str(default).lower()}`."
        schema["x-default"] = default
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
