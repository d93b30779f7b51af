"""Sandboxes in real pods, driven from this process with a service account's token, as a worker would."""

import asyncio
import base64
import os
import shutil
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from leanagentrl.errors import InfrastructureError
from leanagentrl.manifests.network import network_policies
from leanagentrl.manifests.sandbox import HOLDER_LABEL, OWNER_LABEL
from leanagentrl.sandbox import pod, pod_holders, pod_stream, protocol
from leanagentrl.sandbox.pulls import Pulls
from leanagentrl.spec.job import Job
from leanagentrl.spec.needs import Needs
from leanagentrl.spec.sandbox import Sandbox
from tests.e2e.harness.image_behaviours import ImageBehaviours
from tests.e2e.harness.images import derived_image
from tests.e2e.harness.programs import wait_for
from tests.e2e.harness.worker import LABELS, NAMESPACE, WORKER, api_server, idle_pod
from tests.operator.jobs import resource
from tests.sandbox.behaviours import Behaviours, run, step
from tests.sandbox.shell_behaviours import ShellBehaviours

SANDBOXES = ("--namespace", NAMESPACE, "--selector", "leanagentrl.io/role=sandbox")


@pytest.fixture
def link(cluster, worker):
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield Link(urlsplit(api_server(cluster)["server"]), monkeypatch)


class Link:
    """A TCP relay in front of the API server, whose connections can be cut or left hanging."""

    def __init__(self, server, monkeypatch):
        self._upstream, self._monkeypatch = server, monkeypatch
        self._connections, self.down = [], False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, self._upstream.hostname, 0)
        self._monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(self._server.sockets[0].getsockname()[1]))

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        for client, upstream in self._connections:
            client.abort()
            upstream.abort()

    def hang(self):
        for client, upstream in self._connections:
            client.pause_reading()
            upstream.pause_reading()

    async def _relay(self, reader, writer):
        if self.down:
            return writer.close()
        answers, questions = await asyncio.open_connection(self._upstream.hostname, self._upstream.port)
        self._connections.append((writer.transport, questions.transport))

        async def copy(source, sink):
            while data := await source.read(2**16):
                sink.write(data)
            sink.close()

        await asyncio.gather(copy(reader, questions), copy(answers, writer), return_exceptions=True)
        return None


def live_pods(cluster):
    return [
        each
        for each in cluster.get("pods", *SANDBOXES)["items"]
        if "deletionTimestamp" not in each["metadata"]
    ]


class TestPods(Behaviours, ShellBehaviours, ImageBehaviours):
    @pytest.fixture(scope="class")
    def load(self, cluster):
        return cache(cluster.load_image)

    @pytest.fixture
    def provider(self, pods, cluster):
        yield pods
        assert live_pods(cluster) == []

    async def test_the_pod_is_labelled_and_holds_no_credentials(self, episode, cluster):
        async with episode() as world:
            (sandbox,) = live_pods(cluster)
            assert sandbox["metadata"]["labels"].items() >= LABELS.items()
            assert (await run(world, "test -e /var/run/secrets || env | grep LEANAGENTRL"))[1] == 1
            assert await run(world, "echo $NVIDIA_VISIBLE_DEVICES") == ("void\n", 0)
            assert (await run(world, "grep 'NoNewPrivs:.1' /proc/self/status"))[1] == 0

    async def test_a_task_with_an_image_starts_in_the_images_directory(self, episode, sandbox_image):
        async with episode({"task.toml": f'[environment]\ndocker_image = "{sandbox_image}"'}) as world:
            assert await run(world, "pwd; touch done") == ("/\n", 0)
            assert await world.grade()

    async def test_a_static_entrypoint_that_leaves_a_process_is_never_passed_over(self, episode, load):
        """BusyBox's timeout leaves a watcher, and replaces itself with its command."""
        lines = [
            "COPY busybox.txt /",
            "RUN base64 -d /busybox.txt >/busybox && chmod +x /busybox",
            'ENTRYPOINT ["/busybox", "timeout", "600"]',
        ]
        busybox = base64.b64encode(Path(shutil.which("busybox")).read_bytes()).decode()
        load(image := derived_image("static", lines, {"busybox.txt": busybox}))
        with pytest.raises(InfrastructureError, match=r"ENTRYPOINT .* linked statically"):
            async with episode({"task.toml": f'[environment]\ndocker_image = "{image}"'}):
                pass

    @pytest.mark.parametrize("fault", ["cut", "hang"])
    async def test_a_dropped_stream_reattaches_and_nothing_runs_twice(
        self, episode, link, fault, monkeypatch
    ):
        monkeypatch.setattr(pod, "_HEARTBEAT_SECONDS", 1)
        async with link, episode() as world:
            await run(world, "KEPT=1")
            acting = asyncio.create_task(run(world, "echo >>count; sleep 3; wc -l <count; echo $KEPT"))
            await asyncio.sleep(1)
            getattr(link, fault)()
            assert await acting == ("1\n1\n", 0)
            getattr(link, fault)()
            assert await run(world, "touch done") == ("", 0)
            assert await world.grade()

    async def test_an_idle_stream_is_kept(self, episode, monkeypatch):
        monkeypatch.setattr(pod, "_HEARTBEAT_SECONDS", 1)
        async with episode() as world:
            relays = await run(world, "grep -lx cat /proc/[0-9]*/comm")
            await asyncio.sleep(4)
            assert await run(world, "grep -lx cat /proc/[0-9]*/comm") == relays
            assert relays[0].count("\n") == 2

    async def test_an_api_server_that_stays_away_is_our_failure(self, episode, link, monkeypatch):
        async with link, episode(commandSeconds=1) as world:
            monkeypatch.setattr(protocol, "GRACE_SECONDS", 2)
            link.down = True
            link.cut()
            with pytest.raises(InfrastructureError, match="cannot be reached"):
                await run(world, "true")
            link.down = False

    async def test_a_deleted_pod_is_our_failure(self, episode, cluster):
        async with episode() as world:
            cluster.kubectl("delete", "pods", *SANDBOXES, "--wait=false")
            with pytest.raises(InfrastructureError, match="was deleted"):
                await run(world, "sleep 600")

    async def test_sandboxes_go_with_their_worker(self, episode, cluster):
        async with episode():
            cluster.kubectl("delete", "pod", WORKER, "--namespace", NAMESPACE)
            wait_for("the sandbox to go", lambda: not live_pods(cluster))

    async def test_cancelling_the_start_removes_the_pod(self, episode, cluster):
        async def play():
            async with episode(memory="1000Ti"):
                pass

        playing = asyncio.create_task(play())
        await asyncio.to_thread(wait_for, "the pod", lambda: live_pods(cluster))
        playing.cancel()
        with pytest.raises(asyncio.CancelledError):
            await playing

    async def test_a_pod_that_cannot_start_says_why(self, episode, monkeypatch):
        with pytest.raises(InfrastructureError, match="InvalidImageName"):
            async with episode({"task.toml": '[environment]\ndocker_image = "Not::Valid"'}):
                pass
        monkeypatch.setattr(pod_stream, "START_SECONDS", 5)
        with pytest.raises(InfrastructureError, match="Insufficient memory"):
            async with episode(memory="1000Ti"):
                pass

    async def test_a_wrecked_file_system_loses(self, episode, monkeypatch):
        async with episode(commandSeconds=2) as world:
            monkeypatch.setattr(protocol, "GRACE_SECONDS", 5)
            await step(world, "touch done; rm /bin/bash /bin/cat; kill -KILL -1")
            assert world.ending == "sandbox"
            assert not await world.grade()

    async def test_too_much_memory_is_the_agents_loss(self, episode):
        async with episode(memory="64Mi") as world:
            _, exit_code = await run(world, "head -c 300M /dev/zero | tail -c 1G >/dev/null")
            # cgroup v1 kills the process, and v2 the whole container.
            assert exit_code == 137 or world.ending == "sandbox"

    async def test_too_much_disk_is_the_agents_loss(self, episode):
        async with episode(disk="8Mi", commandSeconds=300) as world:
            output, _ = await run(world, "touch done; head -c 32M /dev/urandom >/logs/big; sleep 600")
            assert "disk limit" in output
            assert not await world.grade()

    async def test_more_than_a_hundred_can_wait_at_once_and_say_why(self, provider, cluster, monkeypatch):
        monkeypatch.setattr(pod, "_SLOW_START_SECONDS", 0)
        sandboxes = provider(Sandbox(memory="1000Ti"))
        starts = [asyncio.create_task(sandboxes.open(Needs()).__aenter__()) for _ in range(110)]
        async with asyncio.timeout(300):
            while sum("Insufficient memory" in each.wait for each in sandboxes._starting) < len(starts):
                await asyncio.sleep(0.2)
        assert "Insufficient memory" in sandboxes.trouble()
        for start in starts:
            start.cancel()
        await asyncio.wait(starts)
        assert sandboxes.trouble() == ""

    async def test_a_new_worker_process_removes_what_the_last_one_left(self, episode, provider, cluster):
        stray = f"{WORKER}-sandbox-0000000000"
        async with episode() as world:
            idle_pod(cluster, stray)
            cluster.kubectl("label", "pod", stray, "-n", NAMESPACE, f"{OWNER_LABEL}={os.environ['POD_UID']}")
            await provider(Sandbox()).tidy()
            assert stray not in cluster.kubectl("get", "pods", "-n", NAMESPACE)
            assert await run(world, "true") == ("", 0)

    async def test_a_granted_range_is_open_only_while_the_job_has_its_policy_and_never_offline(
        self, episode, sandbox, cluster, sandbox_image
    ):
        serve = ["--", "python", "-m", "http.server", "8000"]
        cluster.kubectl("run", "mirror", "-n", NAMESPACE, f"--image={sandbox_image}", *serve)
        cluster.kubectl("wait", "pod/mirror", "-n", NAMESPACE, "--for=condition=Ready", "--timeout=120s")
        mirror = cluster.get("pod", "mirror", "-n", NAMESPACE)["status"]["podIP"]
        job = Job.model_validate(resource(sandbox={"network": {"ranges": [f"{mirror}/32"]}}))
        policy = network_policies(job)[0]
        policy["metadata"] = {"name": "granting", "namespace": NAMESPACE}

        async def comes_to(world, exit_code):
            async with asyncio.timeout(30):
                while (await run(world, f"timeout 1 bash -c ': </dev/tcp/{mirror}/8000'"))[1] != exit_code:
                    await asyncio.sleep(0.2)

        async with episode() as world:
            await comes_to(world, 124)
            cluster.apply(policy)
            await comes_to(world, 0)
            for offline in (False, True):
                async with sandbox(Needs(offline=offline)) as shell, asyncio.timeout(30):
                    await asyncio.sleep(1)  # The filter learns of a new pod.
                    while await shell.probe([f": </dev/tcp/{mirror}/8000"], 1) == [offline]:
                        await asyncio.sleep(0.2)
            cluster.kubectl("delete", "networkpolicy", "granting", "-n", NAMESPACE)
            await comes_to(world, 124)
        cluster.kubectl("delete", "pod", "mirror", "-n", NAMESPACE, "--now", "--wait=false")

    async def test_a_tasks_room_is_its_pods(self, sandbox, cluster):
        async with sandbox(Needs(cpus=0.02, memory_bytes=100 * 2**20, disk_bytes=2**30)):
            ((container,),) = [each["spec"]["containers"] for each in live_pods(cluster)]
        room = {"memory": "100Mi", "ephemeral-storage": "1Gi"}
        assert container["resources"] == {"limits": room, "requests": {"cpu": "20m", **room}}

    async def test_images_are_held_in_turn_until_their_groups_come(
        self, provider, sandbox, cluster, pod_image, sandbox_image, monkeypatch
    ):
        async def comes_to(*images):
            def held():
                holders = [each for each in live_pods(cluster) if HOLDER_LABEL in each["metadata"]["labels"]]
                states = [state for each in holders for state in each["status"].get("containerStatuses", [])]
                running = len(holders) == sum(state["ready"] for state in states)
                return running and tuple(each["spec"]["containers"][0]["image"] for each in holders) == images

            await asyncio.to_thread(wait_for, f"holders of {images}", held)

        monkeypatch.setattr(pod_holders, "_LOOK_SECONDS", 0)
        pulls = Pulls(sandboxes := provider(Sandbox(ahead=1)))
        pulls.expect(map(Needs, ["Not::Valid", None, pod_image, pod_image, sandbox_image]))
        await comes_to(pod_image)
        await sandboxes._read_start(pod_image)  # The pod that reads the image is none of its group.
        await comes_to(pod_image)
        async with sandbox(Needs(pod_image)):
            await comes_to(sandbox_image)
        pulls.forget(Needs(sandbox_image))
        await comes_to()
