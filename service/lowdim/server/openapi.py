"""The OpenAPI document, from each route's contract."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, get_args

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from lowdim import __version__
from lowdim.models.queries import PlotKind
from lowdim.server import problems, schemas
from lowdim.server.routing import Contract, Route

Schema = dict[str, Any]

DESCRIPTION = """Send a matrix; get an exact PCA or PCoA that is kept by ID, with projections, tables and plots.

A table may be JSON, CSV, TSV, xlsx, Parquet, Arrow or npy, gzipped or not. An option has one name wherever it
stands: beside `data` in JSON, in the query string, or as a form field.

Every error is a problem document with a stable `code`."""
FILE: Schema = {"type": "string", "format": "binary"}
PATH_PARAMETERS: dict[str, Schema] = {
    "model": {"description": "A model's ID, or an alias.", "schema": {"type": "string"}},
    "alias": {"description": "Letters, digits and `._-`.", "schema": {"type": "string"}},
    "id": {"description": "A job's ID.", "schema": {"type": "string"}},
    "kind": {"description": "What to draw.", "schema": {"type": "string", "enum": list(get_args(PlotKind))}},
}
HEADERS = {
    "Idempotency-Key": "A retry with the same key gets the same model.",
    "Prefer": "`respond-async` gives a 202 and a job.",
    "If-None-Match": "An earlier reply's `ETag`, for a 304 if it still holds. `*` puts an alias only if it is new.",
    "If-Match": "The alias's `ETag`. If it has moved since, the reply is a 412.",
}


class _Plain(GenerateJsonSchema):
    """Generated clients take a field that has a default for one that is always there, so none is given."""

    def default_schema(self, schema: Any) -> Any:
        described = super().default_schema(schema)
        if (default := described.pop("default", None)) not in (None, [], {}):
            described["x-default"] = default
        return described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _Builder:
    def __init__(self) -> None:
        self.components: dict[str, Schema] = {}

    def schema(self, shape: Any) -> Schema:
        """A reference for a class, whose definition joins the components."""
        if shape is schemas.BINARY:
            return FILE
        listed = TypeAdapter(list[shape]).json_schema(
            ref_template="#/components/schemas/{model}", schema_generator=_Plain
        )
        self.components |= listed.get("$defs", {})
        return dict(listed["items"])

    def fields(self, shape: Any) -> Schema:
        return shape.model_json_schema(schema_generator=_Plain) if shape else {"properties": {}}

    def content(self, shapes: Any) -> Schema:
        by_type = shapes if isinstance(shapes, dict) else {"application/json": shapes}
        return {media_type: {"schema": self.schema(shape)} for media_type, shape in by_type.items()}

    def operation(self, route: Route, contract: Contract) -> Schema:
        operation = {"operationId": route.operation_id, "tags": [contract.tag], "summary": route.summary}
        operation |= {"description": route.description} if route.description else {}
        responses = {
            str(status): {"description": HTTPStatus(status).phrase}
            | ({"content": self.content(shapes)} if shapes else {})
            for status, shapes in contract.replies.items()
        }
        errors = (
            {"application/json": schemas.InferenceError}
            if route.path.startswith("/v2")
            else {problems.MEDIA_TYPE: schemas.Problem}
        )
        responses |= {"304": {"description": "Not Modified"}} if route.methods == {"GET"} and contract.headers else {}
        responses["default"] = {
            "description": "An error that says what to send instead.",
            "content": self.content(errors),
        }
        return (
            operation
            | {"parameters": self.parameters(route, contract)}
            | self.body(route, contract)
            | {"responses": responses}
        )

    def parameters(self, route: Route, contract: Contract) -> list[Schema]:
        found = [
            {"name": name, "in": "path", "required": True, **PATH_PARAMETERS[name]} for name in route.param_convertors
        ]
        options = self.fields(contract.options)
        for name, schema in options["properties"].items():
            if schema.get("type") != "object":
                required = name in options.get("required", ()) and not contract.takes_table
                found.append({"name": name, "in": "query", "required": required, **_as_parameter(schema)})
        return found + [
            {"name": name, "in": "header", "description": HEADERS[name], "schema": {"type": "string"}}
            for name in contract.headers
        ]

    def body(self, route: Route, contract: Contract) -> Schema:
        if not (contract.takes_table or contract.body):
            return {}
        content = self._table_content(route, contract) if contract.takes_table else self.content(contract.body)
        if contract.example:
            content["application/json"]["example"] = contract.example
        return {"requestBody": {"required": True, "content": content}}

    def _table_content(self, route: Route, contract: Contract) -> Schema:
        options, table = self.fields(contract.options)["properties"], self.fields(schemas.TableInput)["properties"]
        files = {"data": FILE}
        if "exclude" in options:
            table["metadata"] = self.schema(schemas.TableInput) | {
                "description": "A second table, joined by row label."
            }
            files["metadata"] = FILE
        name = (route.operation_id or "").title().replace("_", "") + "Request"
        required = {} if "source" in options else {"required": ["data"]}
        self.components[name] = {
            "type": "object",
            "properties": table | options,
            "additionalProperties": False,
            **required,
        }
        return {
            "application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}},
            "application/octet-stream": {"schema": FILE | {"description": "Any file: its content tells its format."}},
            "multipart/form-data": {"schema": {"type": "object", "properties": files, "required": ["data"]}},
        }


def _as_parameter(schema: Schema) -> Schema:
    """With its default only in words. A generated client would send it, and clash with the body's value."""
    schema = dict(schema)
    description, default = schema.pop("description", ""), schema.pop("x-default", None)
    if default not in (None, []):
        description += f" Default: `{str(default).lower()}`."
    choices = [choice for choice in schema.pop("anyOf", []) if choice != {"type": "null"}]
    return {
        "description": description,
        "schema": schema | (choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {}),
    }


def document(routes: Sequence[Route], prefix: str = "") -> Schema:
    builder, paths = _Builder(), dict[str, Schema]()
    for route in routes:
        if route.contract:
            paths.setdefault(route.path, {})[min(route.methods or "").lower()] = builder.operation(
                route, route.contract
            )
    return {
        "openapi": "3.1.0",
        "info": {"title": "lowdim", "version": __version__, "description": DESCRIPTION},
        "servers": [{"url": prefix or "/"}],
        "tags": [
            {"name": name}
            for name in ("Fitting", "Applying", "Reading", "Managing", "Measuring", "Inference", "Operating")
        ],
        "security": [{}, {"key": []}],
        "paths": paths,
        "components": {
            "schemas": dict(sorted(builder.components.items())),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
