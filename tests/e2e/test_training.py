"""One job with every part real: sandbox pods, vLLM, verifier pods and two FSDP ranks.
Early on it loses its rollout worker, and then the sandboxes of the next."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from leanagentrl.episode.journal import read_group
from leanagentrl.run.export import export_checkpoint
from tests.e2e.harness.jobs import MODEL_FOLDER, read_metrics, small_job
from tests.e2e.harness.programs import ProgramError, wait_for
from tests.support.runs import write_task

NAME = "train"
UPDATES = 4
JOB = small_job(
    NAME,
    f"spec.training.updates={UPDATES}",
    "spec.training.tasksPerUpdate=2",
    "spec.training.groupSize=6",
    "spec.training.replacements=0",  # They would take the learner's cores.
    "spec.inference.engine=vllm",
    "spec.inference.vllmArgs=[--enforce-eager]",
    # In bfloat16, rounding moves a log-probability as far as a few updates do, and would hide stale weights.
    "spec.learner={replicas: 2, precision: float32}",
    "spec.verifier={replicas: 2, processes: 1}",
    "spec.backoffLimit=0",
)


@dataclass
class Run:
    folder: Path
    pods: dict = field(default_factory=dict)
    """Every pod that was seen running, by name."""
    scraped: dict = field(default_factory=dict)
    lost_worker: str | None = None
    lost_sandboxes: list = field(default_factory=list)

    @property
    def rows(self):
        return read_metrics(self.folder)

    @property
    def groups(self):
        return [read_group(path) for path in self.folder.glob("episodes/1/*.json")]

    def of(self, role):
        return [pod for pod in self.pods.values() if pod["metadata"]["labels"]["leanagentrl.io/role"] == role]


@pytest.fixture(scope="module")
def run(release):
    run = Run(release.cluster.volume / "runs" / NAME)

    def watch(status):
        pods = release.children(NAME, "pods")
        run.pods |= {pod["metadata"]["name"]: pod for pod in pods if pod["status"]["phase"] == "Running"}
        if run.of("sandbox") and not run.scraped.get("larl_step"):
            with suppress(ProgramError):
                run.scraped = scrape(release, run.of("coordinator")[0])
        disturb(release, run, pods)
        return status.get("phase") == "Succeeded"

    release.apply(JOB)
    release.wait_for_status(NAME, watch, 1500)
    return run


def disturb(release, run, pods):
    sandboxes = {
        pod["metadata"]["name"]: owner
        for pod in pods
        if pod["metadata"]["labels"]["leanagentrl.io/role"] == "sandbox"
        and pod["status"]["phase"] == "Running"
        for owner in pod["metadata"]["ownerReferences"]
        if owner["name"] != run.of("coordinator")[0]["metadata"]["name"] and owner["uid"] != run.lost_worker
    }
    if sandboxes and not run.lost_worker:
        worker = next(iter(sandboxes.values()))
        run.lost_worker = worker["uid"]
        release.kubectl("delete", "pod", worker["name"], "--wait=false")
    elif sandboxes and not run.lost_sandboxes:
        run.lost_sandboxes = list(sandboxes)
        release.kubectl("delete", "pod", *sandboxes, "--wait=false", "--ignore-not-found")


def scrape(release, pod):
    families = text_string_to_metric_families(release.ask(pod["metadata"]["name"], 9090, "/metrics"))
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_every_role_takes_part(run):
    assert [row["step"] for row in run.rows] == list(range(1, UPDATES + 1))
    counts = {role: len(run.of(role)) for role in ("coordinator", "rollout", "learner", "verifier")}
    assert counts == {"coordinator": 1, "rollout": 1, "learner": 2, "verifier": 2}
    assert ["vllm" in pod["spec"]["containers"][0]["command"] for pod in run.of("inference")] == [True]
    assert len(run.of("sandbox")) > 1
    assert len(list(run.folder.glob("checkpoints/*/**/*.distcp"))) == 2  # A shard from each rank.


def test_lost_work_is_counted_and_done_again_with_no_restart(run):
    last = run.rows[-1]
    assert (last["attempt"], last["abandoned_tasks"], last["trained_episodes"]) == (1, 0, UPDATES * 2 * 6)
    assert last["failed_groups"] > 0
    assert last["retried_episodes"] > 0
    assert len(run.groups) == UPDATES * 2
    assert all(episode.ending != "sandbox" for group in run.groups for episode in group.episodes)


def test_vllm_serves_the_new_weights(run):
    assert any(row["grad_norm"] > 0 for row in run.rows)
    assert max(version for group in run.groups for version in group.versions) >= UPDATES - 2
    # A row's gap is that of the version being served, which may be a step or two behind its drift.
    last = run.rows[-1]
    served = run.rows[last["weights_version"] - 1]
    assert last["weights_version"] >= UPDATES - 2
    assert last["probe_gap"] < served["probe_drift"] / 100


def test_the_learner_and_vllm_agree_on_log_probabilities(run):
    gaps = [row["logprob_gap"] for row in run.rows if row["logprob_gap"] is not None]
    assert max(gaps) < 1e-4


def test_rollouts_overlap_an_update_within_the_staleness_bound(run):
    updates = [(row["update_started"], row["update_ended"]) for row in run.rows]
    assert any(group.started < end and start < group.ended for group in run.groups for start, end in updates)
    assert max(row["staleness_max"] for row in run.rows) == 1


def test_the_metrics_can_be_scraped(run):
    row = run.rows[int(run.scraped["larl_step"]) - 1]
    for name in ("pass_rate", "beta_rate", "gamma_rate", "grad_norm"):
        assert run.scraped[f"larl_{name}"] == pytest.approx(row[name])


def test_a_finished_job_keeps_only_its_log_and_a_deleted_one_only_its_results(release, run):
    coordinator = run.of("coordinator")[0]["metadata"]["name"]
    wait_for("every other pod to go", lambda: len(release.children(NAME, "pods")) == 1, 120)
    assert f"Step {UPDATES}" in release.kubectl("logs", coordinator)

    release.kubectl("delete", "larj", NAME)

    wait_for("every child to go", lambda: not release.children(NAME), 120)
    assert len(run.rows) == UPDATES
    assert any(run.folder.glob(f"weights/{UPDATES:06d}-*/*.safetensors"))


def test_vllm_serves_an_export_in_a_job_that_only_evaluates(release, run):
    name, volume, roles = "evaluate", release.cluster.volume, set()
    export_checkpoint(run.folder, volume / "exported", model=volume / MODEL_FOLDER)
    for task, reward in (("passed", 1), ("failed", 0)):
        write_task(volume / "tasks" / task, f"echo {reward} >/logs/verifier/reward.txt")

    def succeeded(status):
        pods = release.children(name, "pods")
        roles.update(pod["metadata"]["labels"]["leanagentrl.io/role"] for pod in pods)
        return status.get("phase") == "Succeeded"

    job = small_job(
        name,
        "spec.model={name: exported}",  # With the chat template that the export holds.
        "spec.tasks={eval: [{path: tasks/passed}, {path: tasks/failed}]}",
        "spec.inference={engine: vllm, vllmArgs: [--enforce-eager]}",
        "spec.learner.precision=float32",
        "spec.agent.maxSteps=1",
        "spec.backoffLimit=0",
    )
    release.apply(job)
    progress = release.wait_for_status(name, succeeded, 600)["progress"]

    (row,) = read_metrics(volume / "runs" / name)
    assert (progress["step"], progress["evalPassRate"]) == (0, 0.5)
    assert sorted(each["mean"]["value"] for each in row["evaluation"]["by_source"].values()) == [0, 1]
    assert roles - {"sandbox"} == {"coordinator", "rollout", "inference", "verifier"}
