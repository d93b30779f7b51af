import json
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from leanagentrl.verifier.build import executable
from tests.support.jobs import DEMO, REPOSITORY

LARL = Path(sys.executable).with_name("larl")


def larl(*arguments, **options):
    return subprocess.run([LARL, *arguments], capture_output=True, text=True, **options)


@pytest.fixture(autouse=True)
def lean_is_built():
    executable()


def test_a_job_that_would_spend_every_step_on_planning_is_refused():
    settings = ["workflow={builtin: terminal}", "judge={pool: {}}", "agent.maxSteps=3"]
    result = larl("validate", DEMO, *(f"--set=spec.{each}" for each in settings))
    assert (result.returncode, "planning may take 3 steps" in result.stderr) == (2, True)


def test_the_demo_is_valid():
    result = larl("validate", DEMO)
    assert (result.returncode, result.stdout) == (
        0,
        f"{DEMO} is valid: 256 tasks to train on, 64 held out.\n",
    )


@pytest.mark.parametrize("manifest", sorted(REPOSITORY.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_each_example_renders_as_kubernetes_objects(manifest):
    assert larl("validate", "--cluster", manifest).returncode == 0
    objects = list(YAML(typ="safe").load_all(larl("render", manifest).stdout))
    assert {"Pod", "Service", "ConfigMap", "NetworkPolicy"} <= {each["kind"] for each in objects}
    assert all(each["metadata"]["name"] for each in json.loads(json.dumps(objects)))


def test_text_that_kubectl_would_take_for_a_boolean_or_a_number_is_rendered_in_quotes():
    labels = dict(zip("abcdef", ["on", "n", "Y", "1e3", "0o17", "null"], strict=True))
    rendered = larl(
        "render", DEMO, f"--set=spec.learner.podTemplate.nodeSelector={json.dumps(labels)}"
    ).stdout
    assert [label for key, label in labels.items() if f"{key}: '{label}'" not in rendered] == []


@pytest.mark.parametrize("command", ["validate", "run"])
@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("training.grupSize=8", "spec.training.grupSize: unknown field; did you mean groupSize?"),
        ("training.groupSize=1", "spec.training.groupSize: expected greater than or equal to 2; got 1"),
        ("rewards.gammaWeight=1.3", "spec.rewards"),
        ("rewards.lean={path: no-rules.lean}", "no-rules.lean: No such file"),
        ("workflow={custom: {stages: [{name: a, ensures: [b]}]}}", "spec.workflow: stage 'a': ensures"),
        ("workflow={builtin: terminal}", "spec.judge: spec.workflow needs a judge"),
        ("judge={endpoint: {url: 'https://me:key@judge.example', model: m}}", "a URL with no password"),
        ("tasks.train=[{path: no-such-tasks}]", "no-such-tasks"),
        (
            "model.name=HuggingFaceTB/SmolLM2-135M-Instrcut",
            "spec.model.name: HuggingFaceTB/SmolLM2-135M-Instrcut",
        ),
        ("model.name=./no/such/model", "spec.model.name: ./no/such/model"),
    ],
)
def test_bad_input_is_named_before_anything_starts(tmp_path, command, setting, message):
    result = larl(command, DEMO, "--set", f"spec.{setting}", cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1), result.stderr
    assert result.stderr.startswith(f"error: {DEMO}: ")
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
