"""The OpenAPI document, made from the table of operations."""

from importlib.metadata import version
from typing import Any

import msgspec

from middleout.admin.operations import OPERATIONS, Operation


class Problem(msgspec.Struct):
    error: str


def arguments_schema(operation: Operation) -> dict[str, Any]:
    """No operation's arguments hold another struct, so the schema stands alone."""
    _, components = msgspec.json.schema_components([operation.takes])
    [schema] = components.values()
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def openapi_document() -> dict[str, Any]:
    types = [Problem, *(operation.gives for operation in OPERATIONS)]
    (problem, *answers), components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    paths: dict[str, dict[str, Any]] = {}
    for operation, answer in zip(OPERATIONS, answers, strict=True):
        responses = {"200": _json("Done.", answer), "default": _json("Refused.", problem)}
        entry = {**_entry(operation), "responses": responses}
        paths.setdefault(operation.path.replace(":path", ""), {})[operation.method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "middleout admin API", "version": version("middleout")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _entry(operation: Operation) -> dict[str, Any]:
    schema, parameters = arguments_schema(operation), []
    for name in list(schema["properties"]):
        is_in_path = "{" + name in operation.path
        if is_in_path or not operation.has_body:
            place = {
                "in": "path" if is_in_path else "query",
                "required": name in schema["required"],
            }
            parameters.append({"name": name, **place, "schema": schema["properties"].pop(name)})
    schema["required"] = [name for name in schema["required"] if name in schema["properties"]]
    return {
        "operationId": operation.name,
        "description": operation.description,
        "security": [{"token": [operation.scope]}],
        "parameters": parameters,
        **({"requestBody": _json("The arguments.", schema)} if operation.has_body else {}),
    }


def _json(description: str, schema: object) -> dict[str, object]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
