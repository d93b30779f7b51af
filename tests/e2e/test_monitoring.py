"""A job of tasks and a game, on a tiny model from a private git repository. Prometheus scrapes it, the
chart is upgraded under it, and it loses its learner. Beside it, another job fails."""

import base64
import json
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from leanagentrl.episode.journal import read_group
from tests.e2e.harness.jobs import read_metrics, small_job
from tests.e2e.harness.kubelet import own_pods
from tests.e2e.harness.programs import wait_for
from tests.e2e.harness.prometheus import Prometheus, monitoring_objects
from tests.e2e.harness.release import later_package
from tests.support.git_server import commit, forge
from tests.support.jobs import job_document
from tests.support.models import command_tokenizer, write_model
from tests.support.runs import COMMANDS, TASK, write_task

NAME, UPDATES, TOKEN = "watched", 12, "hunter2"
MOVES = [f"{row},{column}" for row in "123" for column in "123"]
# The node has no way out, so a pod passes connections on to a socket on the volume.
RELAY = """
import asyncio
async def copy(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()
async def relay(reader, writer):
    far_reader, far_writer = await asyncio.open_unix_connection("/data/forge.sock")
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
async def main():
    await (await asyncio.start_server(relay, port=8000)).serve_forever()
asyncio.run(main())
"""


def start_relay(release, image):
    container = {
        "name": "relay",
        "image": image,
        "command": ["python", "-c", RELAY],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 2},
    }
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "leanagentrl"}}
    spec = {"containers": [container], "volumes": [volume]}
    release.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "relay"}, "spec": spec})
    release.kubectl("wait", "pod/relay", "--for=condition=Ready", "--timeout=300s")
    return release.kubectl("get", "pod", "relay", "--output=jsonpath={.status.podIP}:8000")


def watched_job(model):
    sources = [{"path": NAME}, {"game": {"builtin": "tic-tac-toe", "instances": 1}}]
    job = job_document(
        model=model,
        gitCredentials={"name": "forge", "key": "lines"},
        tasks={"train": sources, "eval": sources},
        agent={"actions": "command", "maxSteps": 2, "maxReplyTokens": 1},
        training={"updates": UPDATES, "tasksPerUpdate": 2, "groupSize": 3, "maxStaleness": 0},
        evaluation={"episodesPerTask": 1},
        checkpoints={"everySeconds": 0},
        verifier={"processes": 1},
        sandbox={"cpus": 0.05, "memory": "256Mi", "disk": "64Mi"},
    )
    return job | {"metadata": {"name": NAME}}


@pytest.fixture(scope="module")
def run(release, sandbox_image, tmp_path_factory):
    folder, volume, seen = tmp_path_factory.mktemp(NAME), release.cluster.volume, threading.Event()
    write_task(volume / NAME, f"sleep 2; {TASK['tests/test.sh']}")  # So that it outlasts a scrape.
    model = write_model(folder / "model", command_tokenizer(COMMANDS + MOVES))

    def until(check):
        return release.wait_for_status(NAME, lambda status: prometheus.discover() or check(status), 900, 2)

    def pull_policies():
        pods = own_pods(release, NAME)
        return {pod["metadata"]["uid"]: pod["spec"]["containers"][0]["imagePullPolicy"] for pod in pods}

    later = later_package(folder)
    with (
        forge(folder, str(volume / "forge.sock"), f"me:{TOKEN}") as server,
        Prometheus(release, folder).running() as prometheus,
    ):
        server.keep_in_lfs(model / "model.safetensors")
        server.on_download = lambda _: not seen.wait(900)
        host = start_relay(release, sandbox_image)
        release.kubectl(
            "create", "secret", "generic", "forge", f"--from-literal=lines=http://me:{TOKEN}@{host}"
        )
        release.apply(watched_job({"name": f"http://{host}/model", "revision": commit(model)}))
        release.apply(small_job("no-tasks", "spec.tasks.train=[{path: tasks/absent}]"))

        until(lambda status: "downloading" in status.get("message", ""))
        described = " ".join(release.kubectl("describe", "larj", NAME).split())
        seen.set()
        until(lambda _: any(int(each.name) for each in volume.glob(f"runs/{NAME}/checkpoints/*")))
        upgrade = SimpleNamespace(before=pull_policies())
        release.upgrade(later, "--set=images.pullPolicy=IfNotPresent", "--wait")
        step = read_metrics(volume / "runs" / NAME)[-1]["step"]
        upgrade.status = until(lambda status: status["progress"]["step"] > step)
        upgrade.after = pull_policies()
        release.kubectl("delete", "pod", release.pods(NAME, "learner")[0]["metadata"]["name"], "--now")
        status = until(lambda status: status["phase"] == "Succeeded")
        upgrade.restarted = pull_policies()
        release.kubectl("delete", "pod", "relay", "--now", "--wait=false")
        yield SimpleNamespace(
            folder=volume / "runs" / NAME,
            described=described,
            upgrade=upgrade,
            status=status,
            prometheus=prometheus,
        )


def test_describe_says_that_the_coordinator_downloads(run):
    said = r"Message: the coordinator is downloading weights Observed Generation: 1 Reason: Preparing"
    assert f"{said} Status: False Type: Progressing" in run.described


def test_training_goes_on_in_the_same_pods_through_an_upgrade_of_the_packaged_chart(release, run):
    upgrade = run.upgrade
    assert "later <string>" in " ".join(release.kubectl("explain", "larj.status").split())
    assert (upgrade.status["phase"], upgrade.status["restarts"]) == ("Running", 0)
    assert (upgrade.after, set(upgrade.before.values())) == (upgrade.before, {"Never"})
    assert set(upgrade.restarted.values()) == {"IfNotPresent"}


def test_a_job_that_loses_a_learner_resumes_from_its_checkpoint(release, run):
    assert run.status["restarts"] == 1
    assert 0 <= run.status["progress"]["passRate"] <= 1
    rows = read_metrics(run.folder)
    assert [row["step"] for row in rows] == list(range(UPDATES + 1))
    assert (rows[1]["attempt"], rows[-1]["attempt"]) == (1, 2)
    wait_for("the pods to be freed", lambda: len(release.children(NAME, "pods")) == 1, 180)


def test_the_game_is_played_and_paid_by_the_verifier_pods(run):
    groups = map(read_group, run.folder.glob("episodes/*/*.json"))
    assert {"tic-tac-toe" in group.task for group in groups} == {True, False}
    assert any(0 < (row.get("valid_rate") or 0) < 1 for row in read_metrics(run.folder))


def test_no_secret_is_in_a_log_a_status_or_a_file(release, run):
    (own,) = release.children(NAME, "secrets")
    (coordinator,) = (
        pod for pod in release.pods(NAME, "coordinator") if pod["status"]["phase"] == "Succeeded"
    )
    shown = release.kubectl("logs", coordinator["metadata"]["name"])
    shown += release.kubectl("get", "larj,pods,configmaps,events", "--output=json")
    files = filter(Path.is_file, [*run.folder.rglob("*"), *release.cluster.volume.glob("cache/models/**/*")])
    everything = shown.encode() + b"".join(map(Path.read_bytes, files))
    secrets = [TOKEN.encode(), *map(base64.b64decode, own["data"].values())]
    assert [secret in everything for secret in secrets] == [False] * 3


def test_every_query_of_the_dashboard_and_the_alerts_has_data(run):
    (dashboard,) = map(json.loads, monitoring_objects("ConfigMap")[0]["data"].values())
    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
    queries = {target["expr"].replace("$job", NAME) for target in targets}
    queries |= set(re.findall(r"larl_\w+(?={)", json.dumps(monitoring_objects("PrometheusRule"))))
    assert [panel["title"][0] for panel in dashboard["panels"][1:4]] == ["α", "β", "γ"]
    assert [query for query in queries if not run.prometheus.ever(query)] == []


def test_a_missing_task_folder_is_named_in_the_status_not_retried_and_alerted(release, run):
    status = release.wait_for_status("no-tasks", lambda status: status.get("phase") == "Failed")

    assert "spec.tasks.train[0]" in status["message"]
    assert "/data/tasks/absent" in status["message"]
    assert status["restarts"] == 0
    wait_for("the pods to be freed", lambda: len(release.children("no-tasks", "pods")) == 1)
    firing = 'ALERTS{alertname="LarlJobFailed",alertstate="firing",larl_job="%s"}'
    wait_for("the alert", lambda: run.prometheus.ever(firing % "no-tasks"))
    assert not run.prometheus.ever(firing % NAME)
