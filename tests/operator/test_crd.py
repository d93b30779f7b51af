from pathlib import Path

from ruamel.yaml import YAML

from leanagentrl.spec.crd import crd
from leanagentrl.spec.job import JobSpec
from leanagentrl.spec.reference import reference

REPOSITORY = Path(__file__).parents[2]
SCHEMA = crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]


def fields(schema, path):
    yield path, schema
    for name, child in schema.get("properties", {}).items():
        yield from fields(child, f"{path}.{name}")
    for name, child in schema.get("items", {}).get("properties", {}).items():
        yield from fields(child, f"{path}[].{name}")


def with_defaults(value, schema):
    """As the API server fills them in."""
    if "items" in schema:
        return [with_defaults(item, schema["items"]) for item in value]
    if "properties" not in schema:
        return value
    defaults = {name: field["default"] for name, field in schema["properties"].items() if "default" in field}
    return {
        name: with_defaults(child, schema["properties"][name]) for name, child in (defaults | value).items()
    }


def test_the_committed_definition_is_the_generated_one():
    for folder in ("crds", "charts/leanagentrl/crds"):
        committed = YAML(typ="safe").load(REPOSITORY / folder / "leanagentrljobs.yaml")
        assert committed == crd(), "run: python -m leanagentrl.spec.crd > crds/leanagentrljobs.yaml"


def test_every_field_has_a_type_and_a_description():
    every = [*fields(SCHEMA["spec"], "spec"), *fields(SCHEMA["status"], "status")]
    assert [path for path, schema in every if "type" not in schema] == []
    assert [path for path, schema in every if "." in path and "description" not in schema] == []


def test_the_api_server_fills_in_the_same_defaults_as_a_local_run():
    spec = {"model": {"name": "m"}, "tasks": {"train": [{"path": "t"}]}}
    assert with_defaults(spec, SCHEMA["spec"]) == JobSpec.model_validate(spec).document()


def test_the_reference_spells_each_choice_as_a_manifest_must():
    assert all(words in reference() for words in ("`Equal`, `Exists`", ".solved` | `true` |"))


def test_an_exclusive_bound_is_written_as_kubernetes_reads_it():
    rate = SCHEMA["spec"]["properties"]["training"]["properties"]["learningRate"]
    assert (rate["minimum"], rate["exclusiveMinimum"]) == (0, True)
    assert (rate["maximum"], rate["exclusiveMaximum"]) == (1, True)
