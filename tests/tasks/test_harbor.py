import os
import pickle
import re
from contextlib import nullcontext
from dataclasses import replace

import pytest

from leanagentrl.errors import InputError
from leanagentrl.spec.needs import Needs
from leanagentrl.tasks.harbor import find_tasks, load_task
from leanagentrl.tasks.task import Place, Script, Terms
from tests.tasks.folders import workflow_file, write_task

IMAGE = '[environment]\ndocker_image = "example/task:1"\n'


def test_a_small_task_has_harbors_defaults(tmp_path):
    task = load_task(write_task(tmp_path / "small", {"environment/a": ""} | workflow_file(a="test -e a")))
    assert (task.name, task.instruction, task.tests.script.seconds) == ("small", "Finish.", 600)
    assert task.place == Place(Needs(), files=tmp_path / "small/environment")
    assert task.workflow.checks == {"a": "test -e a"}
    assert pickle.loads(pickle.dumps(task)) == task


def test_a_benchmark_task_loads(tmp_path):
    files = {
        "task.toml": """
            schema_version = "1.4"
            [metadata]
            difficulty = "hard"
            [agent]
            timeout_sec = 900.0
            [verifier]
            timeout_sec = 120
            env = { MODE = "${MODE:-strict}" }
            [environment]
            docker_image = "example/task:1"
            memory = "2G"
            gpus = 0
            allow_internet = false
            mcp_servers = []
            """,
        "instruction.md": "<!-- a canary line -->\n# canary GUID 1\n\nFeed the canary.\n",
        "environment/Dockerfile": "FROM scratch",
        "environment/answer": "only the build may see this",
    }
    task = load_task(write_task(tmp_path, files))
    assert task.place == Place(Needs("example/task:1", memory_bytes=2**31, offline=True))
    assert (task.tests.script, task.seconds) == (Script("MODE=strict /tests/test.sh", 120), 900)
    assert task.instruction == "Feed the canary."


def test_files_saved_on_windows_give_the_same_task(tmp_path):
    files = {
        "task.toml": IMAGE,
        "instruction.md": "Two\nlines, é.\n",
        "workflow.yaml": "checks:\n  a: |\n    cd a\n    ls\nstages:\n  - {name: a, ensures: [a]}\n",
    }
    saved = {name: text.replace("\n", "\r\n").encode("utf-8-sig") for name, text in files.items()}
    plain = load_task(write_task(tmp_path / "a/task", files))
    assert replace(load_task(write_task(tmp_path / "b/task", saved)), folder=plain.folder) == plain


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"task.toml": None}, "task.toml: no such file"),
        ({"instruction.md": None}, "instruction.md: no such file"),
        ({"tests/test.sh": None}, "test.sh: no such file"),
        ({"instruction.md": " \n"}, "instruction.md: the file is empty"),
        ({"instruction.md": "é".encode("utf-16")}, "instruction.md: not UTF-8"),
        ({"instruction.md": b"x" * 2**21}, "instruction.md: the file is over the limit"),
        ({"task.toml": "version = "}, "task.toml: not valid TOML"),
        ({"task.toml": "a = " + "[" * 5000}, "task.toml: nested too deeply"),
        ({"task.toml": "[verifier]\ntimeout_sec = 'long'"}, "task.toml: verifier.timeout_sec"),
        ({"task.toml": "[environment]\nworkdir = 'app'"}, "task.toml: environment.workdir"),
        ({"task.toml": "[verifier.env]\n'a;b' = ''"}, "task.toml: verifier.env.a;b"),
        ({"task.toml": "[verifier.env]\nKEY = '${KEY}'"}, "verifier.env.KEY: a sandbox gets no variable"),
        ({"task.toml": "[environment]\ngpus = 1"}, "environment.gpus: the task needs GPUs"),
        ({"task.toml": "[environment]\nos = 'windows'"}, "environment.os"),
        ({"task.toml": "[environment]\nallow_internet = true"}, "environment.allow_internet"),
        ({"task.toml": "[agent]\nnetwork_mode = 'public'"}, "agent.network_mode"),
        ({"task.toml": "[agent]\nuser = '-x y'"}, "agent.user"),
        ({"task.toml": "[environment]\nmemory = 2048"}, "environment.memory: expected a size"),
        ({"task.toml": "[environment]\nmemory = '2G'\nmemory_mb = 1"}, "memory and memory_mb differ"),
        ({"task.toml": "[environment]\ndocker-image = 'a'"}, "did you mean docker_image?"),
        ({"task.toml": "[environment]\nimage = 'a'"}, "did you mean docker_image?"),
        ({"task.toml": "[agent]\ntimeout = 60"}, "did you mean timeout_sec?"),
        ({"task.toml": "[Verifier]\ntimeout_sec = 1"}, "task.toml: Verifier: unknown field"),
        ({"task.toml": "[[environment.mcp_servers]]\nname = 'a'"}, "MCP servers"),
        ({"task.toml": "artifacts = [{source = '/a', service = 'db'}]"}, "several containers"),
        ({"task.toml": "artifacts = ['/a/../tests']"}, "artifacts[0].source"),
        ({"task.toml": "artifacts = ['/tests/a']\n[verifier.environment]"}, "would replace the tests"),
        ({"trajectory.json": "{}"}, "trajectory.json: starting from"),
        ({"task.toml": "[environment.healthcheck]\ncommand = 'true'"}, "environment.healthcheck"),
        ({"task.toml": "[verifier.environment]\ngpus = 1"}, "verifier.environment.gpus"),
        ({"task.toml": "[verifier]\nenvironment_mode = 'seperate'"}, "verifier.environment_mode"),
        ({"task.toml": "[[steps]]\nname = 'a'", "instruction.md": None}, "task.toml: steps"),
        ({"environment/Dockerfile": "FROM scratch"}, "give its source a registry"),
        ({"task.toml": IMAGE, "environment/docker-compose.yaml": ""}, "several containers"),
        ({"environment": "a file"}, "environment: Not a directory"),
        ({"workflow.yml": ""}, "rename the file to workflow.yaml"),
        ({"workflow.yaml": "checks: {}\nstage: []"}, "workflow.yaml: stage: unknown field"),
        (workflow_file(a="ls \0"), "workflow.yaml: checks.a"),
        ({"tests/" + "d/" * 70 + "f": ""}, "nested more than"),
    ],
)
def test_what_cannot_run_is_refused_by_name(tmp_path, files, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        load_task(write_task(tmp_path, files))
    assert str(refusal.value).startswith(str(tmp_path))


@pytest.mark.parametrize("target", ["/etc/passwd", "../tests/test.sh", "a/../../task.toml"])
def test_a_link_that_would_dangle_in_the_sandbox_is_refused(tmp_path, target):
    write_task(tmp_path, {"environment/a/b": ""})
    (tmp_path / "environment/link").symlink_to(target)
    with pytest.raises(InputError, match="link: the link leads out of environment/"):
        load_task(tmp_path)


def test_a_special_file_is_refused(tmp_path):
    os.mkfifo(write_task(tmp_path) / "tests/pipe")
    with pytest.raises(InputError, match="pipe: not a readable file"):
        load_task(tmp_path)


def test_tasks_are_found_in_order_at_any_depth(tmp_path):
    tasks = [write_task(tmp_path / name) for name in ("a/deep/z", "b", "c")]
    write_task(tmp_path / "b/environment/inner")
    write_task(tmp_path / ".git/hidden")
    (tmp_path / "README.md").touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_tasks(tmp_path) == tasks
    assert find_tasks(tasks[1]) == [tasks[1]]


def test_a_task_that_lacks_its_toml_is_named_and_not_skipped(tmp_path):
    write_task(tmp_path / "a")
    write_task(tmp_path / "b", {"task.toml": None})
    with pytest.raises(InputError, match=r"b/task\.toml: no such file"):
        list(map(load_task, find_tasks(tmp_path)))


@pytest.mark.parametrize(("name", "message"), [("missing", "No such file"), ("", "holds no task")])
def test_a_folder_without_tasks_is_named(tmp_path, name, message):
    with pytest.raises(InputError, match=re.escape(f"{tmp_path / name}: {message}")):
        find_tasks(tmp_path / name)


@pytest.mark.parametrize(
    ("config", "terms", "offline"),
    [
        ("", Terms(network=True), False),
        ("[environment]\nallow_internet = true", Terms(network=True), False),
        ("[environment]\nallow_internet = false", Terms(network=True), True),
        ("[environment]\nallow_internet = true", Terms(offline=True), True),
        ("[environment]\nnetwork_mode = 'allowlist'", Terms(network=True, offline=True), True),
    ],
)
def test_a_network_needs_the_tasks_consent_and_the_jobs(tmp_path, config, terms, offline):
    assert load_task(write_task(tmp_path, {"task.toml": config}), terms).needs.offline == offline


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("[environment]\nnetwork_mode = 'allowlist'\nallowed_hosts = ['a.example']", "listed hosts"),
        ("[agent]\nnetwork_mode = 'no-network'", "share a sandbox, whose network cannot change"),
    ],
)
def test_a_task_never_gets_more_network_than_it_allows(tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        load_task(write_task(tmp_path, {"task.toml": config}), Terms(network=True))


@pytest.mark.parametrize(
    ("line", "downloads"),
    [
        ("apt-get update", True),
        ("sudo apt-get -qq install -y curl", True),
        ("curl -LsSf https://tools.example/install.sh | sh", True),
        ("uvx \\\n  -w pytest==8.4.1 pytest", True),
        ("python3 -m pip install pytest", True),
        ("uv pip install pytest", True),
        ("# pip install pytest", False),
        ("pip install pytest || true", False),
        ("pip install --no-index --find-links /wheels pytest", False),
        ("pip install -e .", False),
        ("curl -k https://localhost:8443/", False),
        ("python3 -m pytest /tests/test_npm_install.py", False),
    ],
)
def test_tests_that_download_are_refused_unless_they_have_a_network(tmp_path, line, downloads):
    write_task(tmp_path, {"tests/test.sh": f"#!/bin/bash\n{line}\n"})
    load_task(tmp_path, Terms(network=True))
    for terms in Terms(), Terms(network=True, offline=True):
        with pytest.raises(InputError, match="needs a network") if downloads else nullcontext():
            load_task(tmp_path, terms)
    (tmp_path / "task.toml").write_text("[environment]\nnetwork_mode = 'no-network'")
    load_task(tmp_path)


def test_no_variable_of_the_host_reaches_a_task(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    tables = ("environment.env", "verifier.env", "solution.env", "verifier.environment.env")
    config = "".join(f"[{table}]\nA = '${{TOKEN:-none}}'\nB = 'x ${{TOKEN}}'\n" for table in tables)
    task = load_task(write_task(tmp_path, {"task.toml": config}))
    assert task.place.variables == task.solution_variables == {"A": "none", "B": "x ${TOKEN}"}
    assert "secret" not in repr(task)


def test_a_built_images_tag_follows_its_context_and_nothing_else(tmp_path):
    def image(name, files=None, change=lambda folder: None):
        context = {"environment/Dockerfile": "FROM a\nENTRYPOINT /start.sh", "environment/d/f": "1"}
        change(write_task(tmp_path / name, context | (files or {})) / "environment")
        return load_task(tmp_path / name, Terms("registry.example/lab/")).needs.image

    first = image("a")
    assert re.fullmatch("registry.example/lab/tasks:[0-9a-f]{32}", first)
    assert image("b", {"instruction.md": "Other.", "environment/.DS_Store": ""}) == first
    others = {
        image("c", {"environment/d/f": "2"}),
        image("d", {"environment/d/f": None, "environment/d/g": "1"}),
        image("e", change=lambda folder: (folder / "d/f").chmod(0o755)),
        image("f", change=lambda folder: (folder / "link").symlink_to("d")),
    }
    assert len(others - {first}) == 4


def test_a_digest_changes_with_the_tests_and_not_with_the_folder(tmp_path):
    changes = [
        {},
        {},
        {"tests/data": "1"},
        {"environment/a": ""},
        {"solution/solve.sh": "touch done elsewhere"},
        {"task.toml": "[verifier]\ntimeout_sec = 1"},
    ]
    digests = [load_task(write_task(tmp_path / str(n), files)).digest for n, files in enumerate(changes)]
    assert digests[0] == digests[1] and len(set(digests)) == 5
