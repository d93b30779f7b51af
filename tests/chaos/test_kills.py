"""Every process of a job is killed in turn, and the job finishes by itself."""

import json
import os
import time
from functools import partial

import pytest

from tests.chaos.victim import Victim, kill_api_server, kill_pod, report
from tests.e2e.harness.images import build_image
from tests.e2e.harness.jobs import MODEL_FOLDER, put_model_on
from tests.e2e.harness.release import NAMESPACE
from tests.support.models import command_tokenizer, write_model
from tests.support.runs import COMMANDS


@pytest.fixture(scope="module")
def model(release):
    folder = write_model(release.cluster.volume / "tiny", command_tokenizer(COMMANDS))
    for file in folder.iterdir():
        file.chmod(0o644)
    return folder


def test_a_job_outlives_each_of_its_processes(release, model):
    checkpoints = {"everySeconds": 0, "keep": 100}
    job = Victim(release, "chaos", model.name, 60, learner={"replicas": 2}, checkpoints=checkpoints)

    sandboxes = job.recover("the sandboxes", partial(kill_sandboxes, job))
    worker = job.recover("the rollout worker", partial(job.kill, "rollout"))
    job.recover("the verifier", partial(job.kill, "verifier"))
    job.recover("the inference replica", partial(job.kill, "inference"))
    outlive_operator(job)
    rows = [
        job.recover("the API server", partial(kill_api_server, release.cluster)),
        job.recover_by_restart("a learner rank", partial(job.kill, "learner")),
        job.recover_by_restart("a learner rank in a checkpoint", partial(kill_in_checkpoint, job)),
        job.recover_by_restart("the coordinator", partial(job.kill, "coordinator")),
    ]

    job.assert_finishes_soundly()
    assert [row["attempt"] for row in rows] == [1, 2, 3, 4]
    assert sandboxes["retried_episodes"] > 0
    assert worker["failed_groups"] > sandboxes["failed_groups"]


def test_a_suspension_saves_the_run_and_another_number_of_ranks_carries_it_on(release, model):
    job = Victim(release, "paused", model.name, 10, learner={"replicas": 2})
    assert not any(job.folder.glob("checkpoints/*"))
    row = job.recover("nothing: resumed with one rank", partial(suspend_and_resume, job, {"replicas": 1}))
    job.assert_finishes_soundly()
    assert row["attempt"] == 2
    assert len(list(job.folder.glob(f"checkpoints/{job.updates:06d}/*.distcp"))) == 1


def test_a_job_outlives_vllm(release):
    image = build_image("vllm", "tests/e2e/vllm/Dockerfile")
    release.cluster.load_image(image)
    put_model_on(release.cluster.volume)
    vllm = {"engine": "vllm", "image": image, "vllmArgs": ["--enforce-eager"]}
    job = Victim(release, "vllm", MODEL_FOLDER, 6, inference=vllm, learner={"precision": "float32"})
    row = job.recover("vLLM", partial(job.kill, "inference"), job.engine_is_healthy)
    job.assert_finishes_soundly()
    assert row["attempt"] == 1


def kill_sandboxes(job):
    """All of them, since some are spares that no episode would miss."""
    job.wait_for("a sandbox", lambda: sum(map(kill_pod, job.release.pods(job.name, "sandbox"))))


def outlive_operator(job):
    """Training does not wait for it. It has recovered once the status is ahead of where the run was."""
    selector = "--selector=app.kubernetes.io/name=leanagentrl-operator"
    (pod,) = job.release.cluster.get("--namespace", NAMESPACE, "pods", selector)["items"]
    assert kill_pod(pod)
    since, step = time.time(), len(job.rows()) + 1
    job.wait_for(
        "the operator", lambda: job.release.status(job.name).get("progress", {}).get("step", 0) > step
    )
    report("the operator", time.time() - since)


def kill_in_checkpoint(job):
    """A pipe in the place of the second rank's file holds the checkpoint open, half written."""
    last = job.rows()[-1]
    staged = job.folder / "attempts" / str(last["attempt"]) / f"checkpoint-{last['step'] + 3:06d}"
    staged.mkdir()
    os.mkfifo(staged / "__1_0.distcp")
    for path in (staged, staged / "__1_0.distcp"):
        path.chmod(0o777)
    job.wait_for("half a checkpoint", (staged / "__0_0.distcp").exists)
    job.kill("learner")


def suspend_and_resume(job, learner):
    def patch(**spec):
        job.release.kubectl("patch", "larj", job.name, "--type=merge", "--patch", json.dumps({"spec": spec}))

    patch(suspend=True)
    job.wait_for("the suspension", lambda: job.release.status(job.name)["phase"] == "Suspended")
    job.wait_for("every pod to go", lambda: not job.release.children(job.name, "pods"))
    assert (job.folder / "checkpoints" / f"{job.rows()[-1]['step']:06d}").exists()
    patch(learner=learner)
    patch(suspend=False)
