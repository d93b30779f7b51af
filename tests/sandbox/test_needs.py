"""What a task may ask for, whom it runs as, and which provider it gets. No sandbox starts here."""

import pickle

import pytest

from leanagentrl.errors import InputError
from leanagentrl.sandbox import bubblewrap
from leanagentrl.sandbox.base import SandboxRuinedError
from leanagentrl.sandbox.container import Containers
from leanagentrl.sandbox.container_images import check_reference
from leanagentrl.sandbox.local import local_sandboxes
from leanagentrl.sandbox.pod import PodSandboxes
from leanagentrl.sandbox.room import fitted
from leanagentrl.sandbox.users import Account, find_account
from leanagentrl.spec.needs import Needs, qualified
from leanagentrl.spec.sandbox import Sandbox

PASSWD = "root:x:0:0::/root:/bin/sh\n# note\n+::::::\nann:x:1000:100:Ann:/home/ann:/bin/sh\r\n"
GROUP = "users:x:100:\ncrew:x:50:bob,ann\nother:x:60:anna\n"


@pytest.fixture
def engines(tmp_path, monkeypatch):
    """Leaves on PATH only programs that print the given text."""

    def install(**answers):
        monkeypatch.setenv("PATH", str(tmp_path))
        for program, answer in answers.items():
            (tmp_path / program).write_text(f"#!/bin/sh\necho {answer}\n")
            (tmp_path / program).chmod(0o755)

    return install


def test_a_task_gets_what_it_asks_for_and_otherwise_the_jobs():
    limits = fitted(Sandbox(cpus=3, memory="100Gi"), Needs(memory_bytes=50 * 2**30, disk_bytes=2**20 + 1))
    assert (limits.cpus, limits.memory, limits.disk) == (3, "50Gi", "2Mi")


@pytest.mark.parametrize("provider", [local_sandboxes, lambda limits: PodSandboxes(limits, "image", {})])
@pytest.mark.parametrize(
    ("needs", "field"),
    [
        (Needs(cpus=9), "maxCpus"),
        (Needs(memory_bytes=2**36), "maxMemory"),
        (Needs(disk_bytes=2**40), "maxDisk"),
    ],
)
def test_a_task_cannot_ask_for_more_than_the_job_allows(provider, needs, field):
    with pytest.raises(InputError, match=f"raise spec.sandbox.{field}"):
        provider(Sandbox()).check(needs)


@pytest.mark.parametrize("needs", [Needs(cpus=10**4), Needs(memory_bytes=2**49)])
def test_nor_for_more_than_this_machine_has(needs):
    with pytest.raises(InputError, match="this machine's"):
        local_sandboxes(Sandbox(maxCpus=10**4, maxMemory="1000Ti")).check(needs)


@pytest.mark.parametrize("needs", [Needs("ubuntu"), Needs(users=("ubuntu",))])
def test_with_no_engine_that_can_set_limits_the_task_is_refused(engines, needs):
    engines(podman="cpu")
    with pytest.raises(InputError, match=r"(?s)ubuntu.*podman cannot limit memory.*docker is not installed"):
        local_sandboxes(Sandbox()).check(needs)


def test_where_bubblewrap_cannot_run_a_worker_uses_containers_too(engines, monkeypatch):
    def refuse(_):
        raise InputError("no user namespaces")

    engines()
    with monkeypatch.context() as patch:
        patch.setattr(bubblewrap, "_check_host", refuse)
        sandboxes = local_sandboxes(Sandbox())
        with pytest.raises(InputError, match=r"no user namespaces\ncontainers need"):
            sandboxes.check(Needs())
    engines(docker="memory pids")
    sandboxes.check(Needs())
    assert isinstance(pickle.loads(pickle.dumps(sandboxes))._provider(Needs()), Containers)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("ubuntu:22.04", "docker.io/"),
        ("swebench/sweb.eval.x86_64.django_1776_django-11099:latest", "docker.io/"),
        (f"registry.example:5000/a/b@sha256:{'0' * 64}", ""),
        ("localhost/a", ""),
    ],
)
def test_a_short_name_is_docker_hubs(name, prefix):
    check_reference(name)
    assert qualified(name) == prefix + name


@pytest.mark.parametrize(
    "name", ["--privileged", "dir:/etc", "docker-archive:./a.tar", "Ubuntu", "a b", "a\n"]
)
def test_what_is_not_an_images_name_never_reaches_the_engine(name):
    with pytest.raises(InputError, match="not the name of an image"):
        Containers(Sandbox()).check(Needs(name))


@pytest.mark.parametrize(
    ("user", "account"),
    [
        ("ann", Account(1000, 100, (50, 100), "/home/ann")),
        ("1000", Account(1000, 100, (50, 100), "/home/ann")),
        ("ann:crew", Account(1000, 50, (50,), "/home/ann")),
        ("1000:7,60", Account(1000, 7, (7, 60), "/home/ann")),
        ("1234", Account(1234, 0, (0,), "/")),
    ],
)
def test_a_user_is_found_as_a_container_runtime_finds_it(user, account):
    assert find_account(user, PASSWD, GROUP) == account


@pytest.mark.parametrize("user", ["bob", "ann:nobody", "-1", "²"])
def test_an_unknown_name_is_never_taken_for_root(user):
    with pytest.raises(SandboxRuinedError, match="the image has no"):
        find_account(user, PASSWD, GROUP)
