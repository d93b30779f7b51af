"""The job's reference page, from its models: `python -m leanagentrl.spec.reference > docs/job.md`."""

import json
from collections.abc import Iterator
from typing import Any

from leanagentrl.spec.crd import crd
from leanagentrl.spec.job import MAX_NAME_LENGTH

_HEAD = f"""\
# Job reference

A manifest has `apiVersion: leanagentrl.io/v1alpha1`, `kind: LeanAgentRLJob`, a `metadata.name` of at most
{MAX_NAME_LENGTH} lower-case letters, digits and hyphens, and the `spec` below.
Sizes are written as `512Mi` or `4Gi`. `make generated` writes this page from the spec's models.

"""
_TEMPLATE = "\n## Pod templates\n\nEvery role's `podTemplate` has these fields.\n\n"
_COLUMNS = "| field | type | default | meaning |\n| --- | --- | --- | --- |\n"


def reference() -> str:
    schema = crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    template = schema["properties"]["learner"]["properties"]["podTemplate"]
    return _HEAD + _COLUMNS + "".join(_rows("", schema)) + _TEMPLATE + _COLUMNS + "".join(_rows("", template))


def _rows(prefix: str, schema: dict[str, Any]) -> Iterator[str]:
    for name, field in schema["properties"].items():
        path, meaning = prefix + name, " ".join(field["description"].split())
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        if name == "podTemplate":
            yield f"| `{path}` | [template](#pod-templates) | | {meaning} |\n"
            continue
        if "properties" in field:
            yield f"| **`{path}`** | | | {meaning} |\n"
            yield from _rows(f"{path}.", field)
            continue
        choices = (json.dumps(choice).strip('"') for choice in field.get("enum", ()))
        kind = ", ".join(f"`{choice}`" for choice in choices) or field["type"]
        default = "required" if name in schema.get("required", ()) else default
        yield f"| `{path}` | {kind} | {default} | {meaning} |\n"
        if "properties" in field.get("items", {}):
            yield from _rows(f"{path}[].", field["items"])
        if "properties" in field.get("additionalProperties", {}):
            yield from _rows(f"{path}.NAME.", field["additionalProperties"])


if __name__ == "__main__":
    print(reference(), end="")
