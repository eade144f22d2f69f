"""GitHub's own descriptions of its APIs. A stand-in shares its author's mistakes, so it is held to these."""

import json
import re
from contextlib import suppress
from functools import cache

import graphql
import jsonschema
import jsonschema_rs

from support.tools import installed


def _package(path):
    return json.loads(installed(f"github/node_modules/@octokit/{path}").read_text())


@cache
def _rest():
    return _package("openapi/generated/api.github.com.json")


@cache
def graphql_schema():
    document = _package("graphql-schema/schema.json")
    return graphql.build_client_schema(document.get("data", document), assume_valid=True)


def webhook_examples():
    return [
        (event["name"], example)
        for event in _package("webhooks-examples/api.github.com/index.json")
        for example in event["examples"]
    ]


@cache
def _component(reference):
    node = _rest()
    for part in reference.split("/")[1:]:
        node = node[part]
    return _as_json_schema(node)


def _as_json_schema(node):
    """Inline references, and spell OpenAPI 3.0's `nullable` as JSON Schema does."""
    if isinstance(node, list):
        return [_as_json_schema(element) for element in node]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("$ref"), str):
        return _component(node["$ref"])
    schema = {key: _as_json_schema(value) for key, value in node.items() if key not in ("example", "examples")}
    return {"anyOf": [{"type": "null"}, schema], "or_null": schema} if node.get("nullable") is True else schema


_validators = {}


def _validate(schema, value):
    """Check with the compiled validator, which is thirty times as fast. What it does not accept, Python's judges."""
    # The compiled one cannot take every schema, nor text with half a surrogate pair.
    with suppress(ValueError):
        if id(schema) not in _validators:
            # Keeping the schema keeps its id from being used again.
            _validators[id(schema)] = schema, jsonschema_rs.Draft7Validator(schema, validate_formats=False)
        if _validators[id(schema)][1].is_valid(value):
            return
    jsonschema.Draft7Validator(schema).validate(value)


class Operation:
    def __init__(self, method, template):
        self.name = f"{method} {template}"
        self._spec = _as_json_schema(_rest()["paths"][template][method.lower()])

    @property
    def required_fields(self):
        content = self._spec.get("requestBody", {}).get("content", {})
        return content.get("application/json", {}).get("schema", {}).get("required", [])

    def check_request(self, query, body):
        parameters = {
            parameter["name"]: parameter["schema"]
            for parameter in self._spec.get("parameters", ())
            if parameter["in"] == "query"
        }
        for name, value in query.items():
            schema = parameters[name]
            _validate(schema, int(value) if schema.get("type") == "integer" else value)
        if "requestBody" in self._spec:
            schema = self._spec["requestBody"]["content"]["application/json"]["schema"]
            _validate(schema, body)
            _completed(schema, body)
        else:
            assert body is None

    def reply(self, status, value, *, validate=True, beside=None):
        """`value`, with blanks for the required fields that it leaves out. `beside` holds fields sent with it."""
        content = self._spec["responses"][str(status)].get("content")
        if content is None:
            assert value is None
            return None
        schema = content["application/json"]["schema"]
        if "discriminator" in schema:
            schema = _component(schema["discriminator"]["mapping"][value[schema["discriminator"]["propertyName"]]])
        if validate:
            completed = _completed(schema, _without_null_accounts(value))
            _validate(schema, completed | beside if beside else completed)
        return _completed(schema, value)


def _without_null_accounts(value):
    """GitHub sends null for a deleted account or fork, also where its description does not allow that."""
    if isinstance(value, list):
        return [_without_null_accounts(element) for element in value]
    if not isinstance(value, dict):
        return value
    return {
        key: {} if member is None and key in ("user", "actor", "repo") else _without_null_accounts(member)
        for key, member in value.items()
    }


def check_error(body):
    schema = _component("#/components/schemas/basic-error")
    _validate(schema, _completed(schema, body))


def _completed(schema, value):
    """Fails on a key that the description does not know."""
    schema = schema.get("or_null", schema)
    if "properties" not in schema and (options := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf")):
        return _completed(_closest(options, value), value)
    if isinstance(value, list):
        return [_completed(schema["items"], element) for element in value]
    if isinstance(value, dict):
        properties = schema.get("properties", {})
        # The description requires a few keys that it does not describe.
        blanks = {
            key: _blank(properties[key]) if key in properties else None
            for key in schema.get("required", ())
            if key not in value
        }
        return blanks | {key: _completed(properties[key], member) for key, member in value.items()}
    return value


def _closest(options, value):
    if not isinstance(value, dict):
        return options[0]
    fitting = [option for option in options if value.keys() <= option.get("properties", {}).keys()]
    return min(fitting, key=lambda option: len(set(option.get("required", ())) - value.keys()), default=options[0])


def _blank(schema):
    if "or_null" in schema:
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if options := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return _blank(options[0])
    kind = schema.get("type", "object")
    return _completed(schema, {}) if kind == "object" else {"string": "", "boolean": False, "array": []}.get(kind, 0)


operation = cache(Operation)


def pattern(template):
    return re.compile(
        re.sub(
            r"\{(\w+)\}",
            lambda name: "(.+)" if name[1] == "path" or "/git/ref/{ref}" in template[: name.end()] else "([^/]+)",
            template,
        )
    )
