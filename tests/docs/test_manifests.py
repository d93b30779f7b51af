"""The YAML that the manual shows, and the fields that it names."""

import re

import pytest
from ruamel.yaml import YAML

from leanagentrl.spec.job import Job, JobSpec
from leanagentrl.spec.reading import _fields_beside, validate
from leanagentrl.spec.workflow import Workflow
from leanagentrl.tasks.config import TaskConfig
from tests.docs.pages import PAGES, each_page, fenced, inline
from tests.docs.test_commands import VALUES
from tests.support.jobs import REPOSITORY, job_document

# tests/audit reads that page's labelled episodes.
BLOCKS = [
    pytest.param(block, id=f"{page.name}-{number}")
    for page in PAGES
    for number, block in enumerate(fenced(page, "yaml"), 1)
    if page.name != "audit.md"
]
SPEC_FIELDS = {field.alias for field in JobSpec.model_fields.values()}


def unknown_values(given, known):
    if isinstance(given, dict) and isinstance(known, dict) and known:
        for key, value in given.items():
            yield from unknown_values(value, known[key]) if key in known else [key]


@pytest.mark.parametrize("block", BLOCKS)
def test_each_block_is_a_job_a_part_of_one_a_workflow_or_values_of_the_chart(block):
    document = YAML(typ="safe", pure=True).load(block)
    if "kind" in document:
        validate(document, Job, "the block")
    elif "stages" in document:
        validate(document, Workflow, "the block")
    elif (part := document.get("spec", document)).keys() <= SPEC_FIELDS:
        validate(job_document(**part), Job, "the block")
    else:
        assert list(unknown_values(document, VALUES)) == []


def test_the_example_values_are_the_charts():
    values = YAML(typ="safe").load(REPOSITORY / "examples" / "kind" / "values.yaml")
    assert list(unknown_values(values, VALUES)) == []


@each_page
def test_each_field_in_the_text_exists(page):
    named = {
        field
        for each in inline(page, "code_inline")
        for field in re.findall(r"^(?:--set )?((?:\w+\.)+\w+)(?:$|[:=])", each.content)
        if not re.search(r"\.(ya?ml|jsonl?|py|toml|lean|md|html)$", field)
    }
    paths = [field.removeprefix("spec.").split(".") for field in named]
    in_the_spec = [path for path in paths if path[0] in SPEC_FIELDS]
    unknown = [path for path in in_the_spec if path[-1] not in _fields_beside(path, JobSpec)]
    # A task's own settings and the chart's values have sections of the same names.
    unknown = [path for path in unknown if path[-1] not in _fields_beside(path, TaskConfig)]
    assert [".".join(path) for path in unknown if path[-1] not in VALUES.get(path[0], ())] == []
