"""What the API server refuses, and what the chart does to the CRD."""

import json
from pathlib import Path

import pytest

from tests.e2e.harness import kubelet
from tests.e2e.harness.operator import helm, job
from tests.e2e.harness.programs import REPOSITORY, ProgramError, wait_for


def try_change(release, name, change):
    patch = ["--type=merge", "--patch", json.dumps({"spec": change})]
    release.kubectl("patch", "larj", name, "--dry-run=server", *patch)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"trainig": {}}, 'unknown field "spec.trainig"'),
        ({"training": {"groupSize": 1}}, "spec.training.groupSize.*greater than or equal to 2"),
        ({"training": {"learningRate": 0}}, "spec.training.learningRate.*greater than 0"),
        ({"tasks": {"train": [{}]}}, r"train\[0\].*exactly one of path, builtin"),
        ({"judge": {}}, "spec.judge.*exactly one of endpoint, pool"),
        ({"rewards": {"lean": {}}}, "spec.rewards.lean.*exactly one of path, source"),
        ({"learner": {"podTemplate": {"hostPID": True}}}, 'unknown field "spec.learner.podTemplate.hostPID"'),
        ({"learner": {"podTemplate": {"mounts": [{"path": "/a"}]}}}, "exactly one of claimName"),
        ({"model": {"name": "https://forge.example/m", "revision": "main"}}, "spec.model.revision must be"),
        ({"judge": {"pool": {"model": "http://a:b@forge.example/m"}}}, "spec.judge.pool.model must be"),
        ({"name": "x" * 41}, "metadata.name.*40"),
    ],
)
def test_a_bad_job_is_refused_at_apply(release, change, complaint):
    with pytest.raises(ProgramError, match=complaint):
        release.apply(job(**{"name": "refused"} | change))


def test_every_example_is_accepted_as_it_is_written(release):
    files = list((REPOSITORY / "examples").glob("*.yaml"))
    said = release.kubectl("apply", "--dry-run=server", *(f"--filename={file}" for file in files))
    assert said.count("created") == len(files) > 0


def test_a_live_job_takes_only_the_changes_that_it_can_follow(release):
    release.apply(job("live", learner={"podTemplate": {"affinity": {"nodeAffinity": {}}}}))
    release.apply(job("queued", queueName="team"))
    sizes = {role: {"replicas": 2} for role in ("inference", "rollout", "verifier")}
    limits = {"backoffLimit": 9, "activeDeadlineSeconds": 9, "ttlSecondsAfterFinished": 9, "suspend": True}
    try_change(release, "live", sizes | limits)
    for name, change, complaint in [
        ("live", {"seed": 1}, "spec.seed cannot change"),
        ("live", {"judge": {"pool": {}}}, "spec.judge cannot change"),
        ("live", {"learner": {"replicas": 2}, "suspend": True}, "spec.learner can change only while"),
        ("live", {"learner": {"podTemplate": {"affinity": {"podAffinity": {}}}}}, "spec.learner can change"),
        ("live", {"inference": {"gpus": 1}}, r"spec.inference \(but for replicas\) can change only"),
        ("queued", {"inference": {"replicas": 2}}, "part of what Kueue admitted"),
    ]:
        with pytest.raises(ProgramError, match=complaint):
            try_change(release, name, change)


def test_kubectl_explains_the_spec_and_the_status(release):
    assert "checkpoints the run" in release.kubectl("explain", "larj.spec.suspend")
    assert "latest batch" in release.kubectl("explain", "larj.status.progress.betaRate")


def test_the_chart_refuses_a_misspelt_value(release):
    with pytest.raises(ProgramError, match="clasName"):
        helm(release, "template", "--set=storage.clasName=fast")


def test_a_job_of_the_last_release_runs_on_through_an_upgrade(release, operator):
    def apply_crd(path):
        release.kubectl("apply", "--server-side", "--force-conflicts", "--filename", path)

    def takes_suspend():
        try:
            try_change(release, "old", {"suspend": True})
        except ProgramError:
            return False
        return "suspend" in release.kubectl("get", "larj", "old", "--output=json")

    release.apply(job("old"))
    pods = kubelet.start(release, "old")
    operator.kill()
    try:
        apply_crd(Path(__file__).with_name("crd-0.1.0.json"))
        wait_for("the old CRD", lambda: not takes_suspend())
        # Written again, it is stored with the old fields alone. That release put no digest on its pods.
        release.kubectl("annotate", "larj", "old", "stored=again")
        release.kubectl("annotate", "pods", "--selector=leanagentrl.io/job=old", "leanagentrl.io/digest-")
        with pytest.raises(ProgramError, match="CRD is older than this chart"):
            helm(release, "upgrade")
    finally:
        apply_crd(REPOSITORY / "crds")
        wait_for("the new CRD", takes_suspend)
        helm(release, "upgrade")
        operator.start(images={"trainer": "localhost/absent-newer:0", "pullPolicy": "Never"})
    try:
        status = release.wait_for_status("old", lambda status: status["observedGeneration"])
        assert (status["phase"], status["restarts"]) == ("Running", 0)
        uids = {pod["metadata"]["uid"] for pod in pods.values()}
        assert {pod["metadata"]["uid"] for pod in kubelet.own_pods(release, "old")} == uids

        # A new worker could not join the old coordinator, so all move to the new release together.
        kubelet.remove(release, pods["rollout"])
        wait_for("the new pods", lambda: len(kubelet.own_pods(release, "old", 1)) == 3)
        (inference,) = [
            each for each in release.children("old", "deployments") if "inference" in each["metadata"]["name"]
        ]
        assert inference["spec"]["template"]["spec"]["containers"][0]["image"] == "localhost/absent-newer:0"
        status = release.status("old")
        assert (status["failures"], "upgraded chart" in status["lastFailure"]) == (0, True)
    finally:
        operator.kill()
        operator.start()
