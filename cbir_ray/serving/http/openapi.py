"""The OpenAPI description, from the declared endpoints."""

import inspect
import re
from importlib.metadata import version
from typing import Any, TypeAlias

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from cbir_ray.calls import ENDPOINTS
from cbir_ray.calls.endpoint import Endpoint
from cbir_ray.models.base import Model
from cbir_ray.models.files import File
from cbir_ray.models.problem import MEDIA_TYPE, Problem
from cbir_ray.serving.http.routes import has_body

Json: TypeAlias = dict[str, Any]

_ABOUT = "Search a slide archive by example. For research, not for diagnosis."
_REFERENCE = "#/components/schemas/{model}"
_ERRORS = {
    "401": "A token is needed.",
    "403": "The token, the origin or the path is not allowed.",
    "404": "Something that the request names does not exist.",
    "413": "The request is past a limit.",
    "422": "The request is not valid.",
    "503": "The server is busy, or a part of it is out of reach. See `Retry-After`.",
}
_PLAIN_ROUTES = {
    "/healthz": "Say whether the server is alive.",
    "/readyz": "Say whether every slide can be searched.",
    "/metrics": "Report metrics in Prometheus's format.",
}


def describe() -> Json:
    models: dict[tuple[type[Model], JsonSchemaMode], None] = {(Problem, "serialization"): None}
    for endpoint in ENDPOINTS:
        models[endpoint.request, "validation"] = models[endpoint.reply, "serialization"] = None
    references, definitions = models_json_schema(list(models), ref_template=_REFERENCE)
    schemas = definitions["$defs"]
    problem = {MEDIA_TYPE: {"schema": references[Problem, "serialization"]}}
    errors = {code: {"description": why, "content": problem} for code, why in _ERRORS.items()}

    paths: dict[str, Json] = {}
    for endpoint in ENDPOINTS:
        request = references[endpoint.request, "validation"]
        operation = _operation(endpoint, references[endpoint.reply, "serialization"], errors)
        if has_body(endpoint):
            content = {"application/json": {"schema": request}}
            operation["requestBody"] = {"required": True, "content": content}
        else:
            operation["parameters"] += _query_string(schemas[request["$ref"].rpartition("/")[2]])
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    for path, summary in _PLAIN_ROUTES.items():
        responses = {"200": {"description": "Done."}, **errors}
        operation = {"summary": summary, "tags": ["status"], "responses": responses}
        paths[path] = {"get": operation if path == "/metrics" else {**operation, "security": []}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "cbir-ray", "description": _ABOUT, "version": version("cbir-ray")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint[Any, Any], reply: Json, errors: Json) -> Json:
    handler = endpoint.handler()
    summary, _, more = (inspect.getdoc(handler) or "").partition("\n")
    content = {"*/*": {}} if endpoint.reply is File else {"application/json": {"schema": reply}}
    return {
        "operationId": f"{handler.__module__.rpartition('.')[2]}_{handler.__name__}",
        "summary": summary,
        "description": (more + "\n\nNeeds an admin's token." * endpoint.admin).strip(),
        "tags": [endpoint.path.split("/")[2]],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", endpoint.path)
        ],
        "responses": {"200": {"description": "Done.", "content": content}, **errors},
    }


def _query_string(schema: Json) -> list[Json]:
    required = schema.get("required", [])
    return [
        {"name": name, "in": "query", "required": name in required, "schema": _without_null(field)}
        for name, field in schema["properties"].items()
    ]


def _without_null(field: Json) -> Json:
    """A query string has no way to say null but to leave the field out."""
    kinds = [kind for kind in field.get("anyOf", []) if kind != {"type": "null"}]
    rest = {key: value for key, value in field.items() if key != "anyOf" and value is not None}
    return {**rest, **kinds[0]} if len(kinds) == 1 else field
