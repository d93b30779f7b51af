"""The CustomResourceDefinition, generated from the models. To refresh the committed copy:

python -m leanagentrl.spec.crd > crds/leanagentrljobs.yaml
"""

import sys
from typing import Any

from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema
from ruamel.yaml import YAML

from leanagentrl.spec.base import JOB_NAME_PATTERN, Section
from leanagentrl.spec.changes import change_rules
from leanagentrl.spec.git import git_rules
from leanagentrl.spec.job import GROUP, KIND, MAX_NAME_LENGTH, PLURAL, VERSION, Job
from leanagentrl.spec.status import Status

_COLUMNS = [
    {"name": "Phase", "type": "string", "jsonPath": ".status.phase"},
    {"name": "Step", "type": "integer", "jsonPath": ".status.progress.step"},
    {"name": "Pass", "type": "number", "jsonPath": ".status.progress.passRate"},
    {"name": "Beta", "type": "number", "jsonPath": ".status.progress.betaRate"},
    {"name": "Gamma", "type": "number", "jsonPath": ".status.progress.gammaRate"},
    {"name": "Restarts", "type": "integer", "jsonPath": ".status.restarts"},
    {"name": "Reason", "type": "string", "jsonPath": ".status.reason"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Model", "type": "string", "jsonPath": ".spec.model.name", "priority": 1},
    {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
]


def crd() -> dict[str, Any]:
    schema = _schema(Job)
    name = {"type": "string", "maxLength": MAX_NAME_LENGTH, "pattern": JOB_NAME_PATTERN}
    schema["required"] = ["spec"]
    schema["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object", "properties": {"name": name}},
        "spec": schema["properties"]["spec"] | {"description": "What to train, and on how many pods."},
        "status": _schema(Status),
    }
    schema["x-kubernetes-validations"] = [*change_rules(), *git_rules()]
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": _COLUMNS,
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{PLURAL}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLURAL, "singular": KIND.lower(), "shortNames": ["larj"]},
            "versions": [version],
        },
    }


class _WithRules(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        # The API server drops a null, which leaves the field unset.
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result = super().model_schema(schema)
        if names := [to_camel(name) for name in schema["cls"].exactly_one_of]:
            given = ", ".join(f"has(self.{name})" for name in names)
            rule = f"[{given}].exists_one(given, given)"
            message = f"give exactly one of {', '.join(names)}"
            result["x-kubernetes-validations"] = [{"rule": rule, "message": message}]
        return result


def _schema(model: type[Section]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_WithRules)
    return _structural(schema, schema.pop("$defs", {}))


def _structural(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Rewrites JSON Schema in the older dialect that Kubernetes takes, with no references."""
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    result: dict[str, Any] = {}
    for key, value in node.items():
        match key, value:
            case "additionalProperties", True:
                result["x-kubernetes-preserve-unknown-fields"] = True
            case ("$ref" | "title" | "examples", _) | ("additionalProperties", bool()) | ("default", None):
                pass
            case "default", dict():
                result[key] = {}  # The API server goes on to fill in the section's own defaults.
            case "description", _:
                result[key] = " ".join(value.split())
            case "const", _:
                result["enum"] = [value]
            case "exclusiveMinimum" | "exclusiveMaximum", _:
                result |= {key.removeprefix("exclusive").lower(): value, key: True}
            case "properties", _:
                result[key] = {name: _structural(field, definitions) for name, field in value.items()}
            case "patternProperties", _:  # Kubernetes cannot check keys. The job does as it starts.
                (values,) = value.values()
                result["additionalProperties"] = _structural(values, definitions)
            case "items" | "additionalProperties", _:
                result[key] = _structural(value, definitions)
            case _:
                result[key] = value
    return result


if __name__ == "__main__":
    print("# Generated by `python -m leanagentrl.spec.crd`.", flush=True)
    yaml = YAML()
    yaml.width = sys.maxsize
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(crd(), sys.stdout)
