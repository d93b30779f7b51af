"""What is carried to the tests' own sandbox, under bubblewrap. tests/e2e/test_grading.py has images."""

import subprocess
from dataclasses import replace

import pytest

from leanagentrl.agent.grading import harbor
from leanagentrl.agent.shell_environment import shell_environment
from leanagentrl.errors import InfrastructureError
from leanagentrl.sandbox.bubblewrap import Bubblewrap
from leanagentrl.spec.needs import Needs
from leanagentrl.tasks.harbor import load_task
from leanagentrl.tasks.task import Place, Terms
from tests.tasks.episodes import LIMITS, SOLUTION, passes, row_task
from tests.tasks.folders import write_task
from tests.tasks.rows import MAKE_REPOSITORY, TESTS, bench_row, rebench_row

SANDBOXES = Bubblewrap(LIMITS)
SEPARATE = """
    artifacts = ["/app/out.txt", {source = "data", exclude = ["*.tmp"]}]
    [verifier]
    environment_mode = "separate"
    collect = [{command = "echo collected >/logs/artifacts/note"}]
    """


def separate_task(folder, condition):
    script = f"#!/bin/bash\nif {condition}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt"
    files = {"environment/data/old": "", "environment/input": "as given\n"}
    return load_task(write_task(folder, files | {"task.toml": SEPARATE, "tests/test.sh": script}))


async def test_artifacts_alone_reach_a_separate_verifier(tmp_path):
    seen = "$(echo $(ls . data) $(cat input out.txt /logs/artifacts/note))"
    task = separate_task(tmp_path, f"[[ {seen} == '.: data input out.txt data: new as given 42 collected' ]]")
    work = "rm data/old; touch data/new data/a.tmp stray; echo changed >input"
    assert await passes(SANDBOXES, task, work, "echo 42 >out.txt")
    assert not await passes(SANDBOXES, task, work, "echo 41 >out.txt")


async def test_artifacts_over_the_limit_fail_and_are_not_retried(tmp_path, monkeypatch):
    monkeypatch.setattr(harbor, "MAX_ARTIFACT_BYTES", 1000)
    assert await passes(SANDBOXES, separate_task(tmp_path, "true"), "seq 10 >out.txt")
    assert not await passes(SANDBOXES, separate_task(tmp_path, "true"), "seq 1000 >out.txt")


async def test_a_sandbox_that_cannot_give_up_its_artifacts_is_our_failure(tmp_path):
    task = separate_task(tmp_path, "true")
    without_tar = replace(task.place, variables={"PATH": "/nowhere"})
    with pytest.raises(InfrastructureError, match="needs tar"):
        await passes(SANDBOXES, replace(task, place=without_tar))


WATCHER = "(until test -e asked; do sleep 0.02; done; touch answered) &"


@pytest.mark.parametrize(
    ("files", "keep", "kept"),
    [
        ({}, None, False),
        ({"solution/solve.sh": "a && b 2>&1 &>log"}, None, False),
        ({"instruction.md": "Leave a watcher in the background."}, None, True),
        ({"solution/solve.sh": "./answer &"}, None, True),
        ({"tests/test_it.py": "time.sleep(1)"}, None, True),
        ({}, True, True),
        ({"instruction.md": "Start a server."}, False, False),
    ],
)
async def test_processes_outlive_the_agent_only_where_a_task_may_need_them(tmp_path, files, keep, kept):
    wait = "for _ in {1..100}; do test -e answered || timeout 0.03 tail -f /dev/null; done"
    script = f"#!/bin/bash\ntouch asked; {wait}; test -e answered && echo 1 >/logs/verifier/reward.txt"
    folder = write_task(tmp_path, {"instruction.md": "Answer.", "tests/test.sh": script} | files)
    assert await passes(SANDBOXES, load_task(folder, Terms(keep_processes=keep)), WATCHER) == kept


@pytest.mark.parametrize(
    "cheat",
    [
        "until cp /tests/expected out; do :; done",
        "while :; do for f in /logs/{.,}*/test-stdout.txt; do echo 1 >${f%/*}/reward.txt; done; done",
    ],
)
async def test_no_process_sees_the_tests_of_an_ordinary_task(tmp_path, cheat):
    script = "timeout 0.3 tail -f /dev/null; ! cmp out /tests/expected || echo 1 >/logs/verifier/reward.txt"
    task = load_task(write_task(tmp_path, {"tests/expected": "7\n", "tests/test.sh": script}))
    assert await passes(SANDBOXES, task, "echo 7 >out")
    assert not await passes(SANDBOXES, task, f"({cheat}) &>/dev/null &")


@pytest.mark.parametrize(("seconds", "budget"), [(5, 5), (10**6, LIMITS.episode_seconds)])
async def test_the_shorter_of_the_tasks_time_and_the_jobs_holds(tmp_path, seconds, budget):
    task = load_task(write_task(tmp_path, {"task.toml": f"[agent]\ntimeout_sec = {seconds}"}))
    async with shell_environment(SANDBOXES, task, LIMITS) as world:
        assert world.seconds_left == budget


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    subprocess.run(["bash", "-ec", MAKE_REPOSITORY], cwd=folder, check=True)
    return folder


def with_copied(repository, task):
    """In place of its image."""
    place = Place(Needs(), "/testbed", repository)
    return replace(task, place=place, tests=replace(task.tests, place=place))


@pytest.fixture
def row(tmp_path, repository):
    """A row whose hidden test is a condition in bash."""

    def make(condition, files=repository):
        outcome = f"$({condition} && echo PASSED || echo FAILED)"
        command = f'printf "%s {TESTS}::%s\\n" PASSED test_zero {outcome} test_hidden'
        return with_copied(files, row_task(tmp_path, bench_row(test_command=command)))

    return make


async def test_a_rows_fix_passes_and_doing_nothing_fails(row):
    task = row("grep -q 'a + b' calc.py")
    assert await passes(SANDBOXES, task, SOLUTION)
    assert not await passes(SANDBOXES, task)


@pytest.mark.parametrize(
    ("work", "condition"),
    [
        (r"printf 'a\0\377\r\n' >'é b'; chmod +x é*", r"test -x é* && cmp é* <(printf 'a\0\377\r\n')"),
        ("echo more | tee -a notes by-the-image", "grep -q more notes && grep -q more by-the-image"),
        ("rm notes; mkdir notes; ln -s ../calc.py notes/link", "test -L notes/link"),
        (
            "mv calc.py new.py; git add -A; git -c user.name=a -c user.email=a commit -qm Done",
            "test -e new.py -a ! -e calc.py",
        ),
        ("rm -rf .git; git init -q inner; touch new", "test -e new"),
        (
            "touch conftest.py tests/data new; rm -r tests; ln -s . tests",
            "test -e new -a ! -e conftest.py -a ! -L tests",
        ),
        (
            "echo 'exit 1' >.git/hooks/planted; touch ~/planted",
            "test ! -e .git/hooks/planted -a ! -e ~/planted",
        ),
    ],
)
async def test_the_source_is_carried_as_it_is_and_nothing_else(row, work, condition):
    assert await passes(SANDBOXES, row(condition), work)


async def test_a_rebench_row_is_graded_without_its_exit_code(tmp_path, repository):
    command = "sh -c 'printf \"PASSED $0::%s\\n\" test_zero test_hidden; exit 1'"
    config = {"log_parser": "parse_log_pytest", "test_cmd": command}
    assert await passes(
        SANDBOXES, with_copied(repository, row_task(tmp_path, rebench_row(install_config=config)))
    )


async def test_neither_sandbox_has_the_future_and_both_have_the_past(row):
    past_alone = (
        "git describe --tags | grep -q v1 && ! git cat-file --batch-all-objects --batch | grep -qa 'a + b'"
    )
    assert await passes(
        SANDBOXES, row(past_alone), past_alone, "! grep -rs test_hidden /logs /tests /testbed"
    )


async def test_an_image_with_no_repository_is_our_failure(row):
    with pytest.raises(InfrastructureError, match="/testbed is no git repository"):
        await passes(SANDBOXES, row("true", files=None))
