"""`larl tasks`. tests/e2e/test_building.py has it build real images."""

import json
import sys

import pytest

from leanagentrl.cli.main import main
from leanagentrl.verifier import build
from tests.support.jobs import job_document
from tests.tasks.folders import workflow_file, write_task
from tests.tasks.rows import bench_row, write_rows

SOLVED = {"solution/solve.sh": "#!/bin/bash\ntouch $NAME", "task.toml": "[solution.env]\nNAME = 'done'"}
DOCKERFILE = {"environment/Dockerfile": "FROM a", "task.toml": "[environment]\nallow_internet = true"}


@pytest.fixture
def larl(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["larl", "tasks", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


def test_sound_tasks_of_each_kind_are_accepted(larl, tmp_path):
    write_task(tmp_path / "set/plain")
    write_task(tmp_path / "set/unbuilt", DOCKERFILE)
    write_rows(tmp_path / "rows.parquet", [bench_row()])
    code, output = larl("check", "set", "rows.parquet")
    assert code == 0 and "`larl tasks build`: unbuilt." in output and "3 tasks checked" in output


def test_each_faulty_task_is_named(larl, tmp_path):
    build.executable(None)
    for number in range(70):
        write_task(tmp_path / f"set/sound-{number}", workflow_file(made=f"test -e {number}"))
    write_task(tmp_path / "set/vacuous", workflow_file(made="true"))
    write_task(tmp_path / "set/misspelt", {"workflow.yaml": "stages: [{name: made, ensures: [mad]}]"})
    write_task(tmp_path / "set/\x1b[2J", {"tests/test.sh": None})
    code, output = larl("check", "set")
    assert code == 2 and "3 of 73 tasks cannot be used" in output
    assert "vacuous/workflow.yaml: checks.made: this command succeeds whatever" in output
    assert "misspelt/workflow.yaml: stage 'made': ensures: there is no fact 'mad'" in output
    assert r"\x1b[2J/tests/test.sh: no such file" in output


def test_a_manifests_tasks_are_held_to_its_terms(larl, tmp_path):
    write_task(tmp_path / "tasks/unbuilt", DOCKERFILE)
    (tmp_path / "job.yaml").write_text(json.dumps(job_document()))
    assert larl("check", "job.yaml")[0] == 2
    assert "the task needs a network" in larl("check", "job.yaml", "--registry", "a.example")[1]
    assert larl("check", "job.yaml", "--registry", "a.example", "--offline")[0] == 0


def test_a_cluster_jobs_tasks_are_tried_but_for_those_that_need_its_network(larl, tmp_path):
    write_task(tmp_path / "tasks/plain", SOLVED)
    write_task(tmp_path / "tasks/online", {"tests/test.sh": "apt-get update"})
    sandbox = {"network": {"ranges": ["192.0.2.0/24"]}, "runtimeClassName": "gvisor"}
    (tmp_path / "job.yaml").write_text(json.dumps(job_document(sandbox=sandbox)))
    code, output = larl("check", "--run", "job.yaml")
    assert code == 2 and "online/tests/test.sh: `apt-get update` needs a network" in output
    assert "plain: doing nothing fails, and its solution passes" in output


def test_a_solution_must_pass_and_doing_nothing_must_fail(larl, tmp_path):
    write_task(tmp_path / "good/solved", SOLVED)
    write_task(tmp_path / "good/unsolved")
    code, output = larl("check", "--run", "good")
    assert code == 0 and "solved: doing nothing fails, and its solution passes" in output
    assert "unsolved: doing nothing fails, and it has no solution" in output
    write_task(tmp_path / "bad/free", SOLVED | {"tests/test.sh": "echo 1 >/logs/verifier/reward.txt"})
    write_task(tmp_path / "bad/wrong", SOLVED | {"tests/test.sh": "echo no such tool >&2"})
    code, output = larl("check", "--run", "bad")
    assert code == 2 and "2 of 2 tasks" in output and "free: doing nothing passes" in output
    assert "wrong: the reference solution fails\n  The tests printed:\n    no such tool" in output


def test_the_checks_are_tried_after_the_solution(larl, tmp_path):
    write_task(tmp_path / "tasks/own", SOLVED | workflow_file(early="test -e draft", last="test -e done"))
    write_task(tmp_path / "tasks/general", SOLVED)
    mistyped = {"checks": {"made": "test -e dnoe"}, "stages": [{"name": "make", "ensures": ["made"]}]}
    (tmp_path / "job.yaml").write_text(json.dumps(job_document(workflow={"custom": mistyped})))
    code, output = larl("check", "--run", "job.yaml")
    assert code == 2 and "1 of 2 tasks" in output and "general: checks.made fails after" in output
    assert "own: checks.early holds neither" in output and "checks.last" not in output


def test_a_lean_predicate_is_no_fault_where_there_is_no_job(larl, tmp_path):
    workflow = "{predicates: {tidy: {lean: tidy}}, stages: [{name: work, ensures: [tidy]}]}"
    write_task(tmp_path / "set/own", {"workflow.yaml": workflow})
    code, output = larl("check", "set")
    assert code == 0 and "Give the job's manifest to check the workflows of own." in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "absent"], "absent: No such file"),
        (["build", "set"], "give its source a registry"),
        (
            ["build", "set", "--registry", "https://a.example"],
            "registry: expected the start of an image's name",
        ),
        (["build", "set", "--registry", "a.example"], "install one of docker, podman, buildah"),
    ],
)
def test_bad_input_exits_2(larl, tmp_path, monkeypatch, arguments, message):
    write_task(tmp_path / "set/unbuilt", DOCKERFILE)
    monkeypatch.setenv("PATH", str(tmp_path))
    code, output = larl(*arguments)
    assert code == 2 and message in output
