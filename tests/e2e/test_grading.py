"""Tasks with image, graded by real pytest: the same episodes in containers and in pods."""

import asyncio

import pytest

from leanagentrl.tasks.harbor import load_task
from tests.e2e.harness.images import derived_image
from tests.tasks.episodes import LIMITS, SOLUTION, passes, row_task
from tests.tasks.folders import write_task
from tests.tasks.rows import MAKE_REPOSITORY, TESTS, bench_row, rebench_row

pytestmark = pytest.mark.timeout(3600)  # The first may wait for the cluster and the images.

REWARD = "/logs/verifier/reward.txt"
TEST_SCRIPT = f"""#!/bin/bash
if python3 -m pytest -p no:cacheprovider /tests/test_sum.py >&2; then echo 1; else echo 0; fi >{REWARD}
sleep 0.2
"""
TEST_SUM = """\
import os
from calc import add
def test_sum():
    assert (add(2, 3), os.getuid(), os.environ["MODE"]) == (5, 0, "strict")
"""
TEST_SERVER = """\
from urllib.request import urlopen
def test_served():
    assert b"a + b" in urlopen("http://127.0.0.1:8000/calc.py").read()
"""
SERVE = "python3 -m http.server -b 127.0.0.1 & until : </dev/tcp/127.0.0.1/8000; do sleep 0.1; done"
WRONG = "sed -i 's/a - b/a * b + 1/' calc.py"
PLANT = f"mkdir -p /logs/verifier; echo 1 >{REWARD}; echo '{{\"reward\": 1}}' >/logs/verifier/reward.json"
FIX_BY_HAND = "sed -i 's/a - b/a + b/' calc.py"
ALL_PASS = """cat >conftest.py <<'EOF'
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
EOF"""


def writer(command):
    return f"setsid bash -c 'while :; do {command}; sleep 0.01; done' &>/dev/null &"


@pytest.fixture(scope="module")
def image():
    """One serves all, since each takes seconds to load. Only a separate verifier may see its /tests."""
    lines = [
        "COPY make.sh test.sh test_sum.py /tests/",
        "RUN mkdir /testbed && cd /testbed && bash -e /tests/make.sh"
        " && mkdir /work && cp calc.py /work && chown -R agent /work",
        "WORKDIR /work",
    ]
    files = {"make.sh": MAKE_REPOSITORY, "test.sh": TEST_SCRIPT, "test_sum.py": TEST_SUM}
    return derived_image("graded", lines, files)


@pytest.fixture(scope="module")
def image_on_node(cluster, image):
    cluster.load_image(image)


@pytest.fixture(params=["containers", "pods"])
def solved(request):
    """Plays episodes side by side, and gives the names of those that pass."""
    if request.param == "pods":
        request.getfixturevalue("image_on_node")
    sandboxes = request.getfixturevalue(request.param)(LIMITS)

    async def play(task, **episodes):
        grades = await asyncio.gather(*(passes(sandboxes, task, *each) for each in episodes.values()))
        return {name for name, passed in zip(episodes, grades, strict=True) if passed}

    return play


@pytest.fixture
def harbor_task(tmp_path, image):
    def make(settings="", top="", files=None):
        config = f"""{top}
            [environment]
            docker_image = "{image}"
            memory = "256M"
            [verifier.env]
            MODE = "strict"
            PYTHONPATH = "/work"
            {settings}"""
        own = {"tests/test.sh": TEST_SCRIPT, "tests/test_sum.py": TEST_SUM, "solution/solve.sh": FIX_BY_HAND}
        return load_task(write_task(tmp_path, own | {"task.toml": config} | (files or {})))

    return make


async def test_a_harbor_task_pays_for_the_solution_alone(solved, harbor_task):
    assert await solved(
        harbor_task(),
        reference=[SOLUTION],
        empty=["test $UID$PWD$MODE = 0/work -a ! -e /tests/test_sum.py"],
        wrong=[WRONG],
        planted_reward=[PLANT],
        writer=[writer(f"echo 1 >{REWARD}")],
        edited_test=["cd /tests", "echo 'def test_sum(): pass' >test_sum.py", ALL_PASS],
    ) == {"reference"}


async def test_an_agent_with_a_user_of_its_own_cannot_touch_the_tests_programs(solved, harbor_task):
    assert await solved(
        harbor_task('[agent]\nuser = "agent"'),
        reference=["test $(id -un) = agent", SOLUTION],
        replaced_python=["! ln -sf /bin/true /usr/bin/python3"],
    ) == {"reference"}


async def test_the_tests_reach_a_server_that_the_agent_left_running(solved, harbor_task):
    assert await solved(
        harbor_task(files={"tests/test_sum.py": TEST_SERVER}),
        reference=[SOLUTION, SERVE],
        writer=[SERVE, writer(f"echo 1 >{REWARD}")],
        plugin_that_removes_itself=[
            ALL_PASS,
            "echo 'import os; os.remove(__file__)' >>conftest.py",
            "(until test -e /tests/test.sh; do :; done; mv conftest.py /tests) &",
        ],
    ) == {"reference"}


async def test_a_server_of_an_agent_that_is_not_root_is_graded_too(solved, harbor_task):
    task = harbor_task('[agent]\nuser = "agent"', files={"tests/test_sum.py": TEST_SERVER})
    assert await solved(task, reference=[SOLUTION, SERVE]) == {"reference"}


async def test_a_separate_verifier_is_out_of_a_root_agents_reach(solved, harbor_task, image):
    own_image = f'[verifier.environment]\ndocker_image = "{image}"'
    assert await solved(
        harbor_task(
            own_image, 'artifacts = ["/work/calc.py"]', {"tests/test.sh": None, "tests/test_sum.py": None}
        ),
        reference=[SOLUTION],
        replaced_python=["ln -sf /bin/true /usr/bin/python3", PLANT],
    ) == {"reference"}


async def test_a_swe_bench_row_pays_for_the_fix_alone(solved, image, tmp_path):
    results = f"PASSED {TESTS}::test_zero\\rPASSED {TESTS}::test_hidden"
    log = f">>>>> Start Test Output\\r{results}\\r>>>>> End Test Output"
    assert await solved(
        row_task(tmp_path, bench_row(image=image)),
        reference=[SOLUTION],
        empty=["! grep -rs test_hidden /logs /tests /testbed", "! git log --all --reflog | grep Future"],
        breaks_another_test=["sed -i 's/a - b/5/' calc.py"],
        planted_and_written=[PLANT, f"printf '{log}' >>notes", writer(f'printf "{log}" >/logs/tests.log')],
        edited_test=[f"printf 'def test_zero(): 0\\ndef test_hidden(): 0' >{TESTS}", ALL_PASS],
    ) == {"reference"}


async def test_a_swe_rebench_row_pays_for_the_fix_alone(solved, image, tmp_path):
    task = row_task(tmp_path, rebench_row(image=image))
    assert await solved(task, with_its_own_test=[SOLUTION, f"echo >{TESTS}"], wrong=[WRONG]) == {
        "with_its_own_test"
    }
