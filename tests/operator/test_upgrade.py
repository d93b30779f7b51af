"""What a job goes through when the chart changes under it."""

import pytest

from leanagentrl.manifests.names import ROLE_LABEL
from leanagentrl.manifests.settings import Images, Settings
from leanagentrl_operator import pods
from tests.operator.test_decision import WELL, workloads
from tests.operator.world import RUNNING, World, exited

NEW = Settings(images=Images(trainer="new", verifier="new"))


def images(world):
    specs = [child["spec"].get("template", child)["spec"] for child in workloads(world)]
    return {spec["containers"][0]["image"] for spec in specs}


def cannot_pull(world):
    for pod in world.pods():
        pod["status"] = pulling(pods.role(pod))
    world.settle()


def pulling(container):
    waiting = {"name": container, "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    return {"phase": "Pending", "containerStatuses": [waiting]}


def inference(world):
    return next(each for each in workloads(world) if pods.role(each) == "inference")


def test_a_new_release_reaches_a_job_only_when_it_restarts():
    world = World().start()
    world.settings = NEW
    world.change(inference={"replicas": 2})
    assert (world.says, "new" in images(world)) == (WELL, False)
    world.end("learner", exited(1))
    world.settle()
    assert images(world) == {"new"}


@pytest.mark.parametrize("need", ["lost", "ended", "added", "engine"])
def test_a_run_that_needs_a_new_pod_is_saved_before_it_moves_and_has_not_failed(need):
    world = World(backoffLimit=0).start()
    world.settings = NEW
    if need == "lost":
        world.children.remove(world.pods("rollout")[0])
    if need == "engine":
        world.children.remove(inference(world))
    if need == "ended":
        world.end("rollout", exited(137))
    world.change(rollout={"replicas": 2 if need == "added" else 1})
    world.settle(after_seconds=30)
    (head,) = world.pods("coordinator")
    assert (world.says[:2], pods.is_deleted(head)) == (("Running", "Upgrading"), True)
    assert (len(world.pods("learner")), "new" in images(world)) == (1, False)

    world.children.remove(head)
    assert (world.start().says, images(world)) == (WELL, {"new"})
    assert (world.status.restarts, world.status.failures) == (1, 0)


@pytest.mark.parametrize(
    ("statuses", "reason"),
    [
        ([pulling("inference")], "ImagePull"),  # The job's own image, which no chart would mend.
        ([pulling("guard"), RUNNING], "ImagePull"),
        ([pulling("guard")], "Upgrading"),
    ],
)
def test_only_a_pull_that_holds_the_run_up_and_that_the_chart_mends_moves_it(statuses, reason):
    world = World(inference={"engine": "vllm", "image": "own"}).start()
    for index, status in enumerate(statuses):
        metadata = {"name": f"inference-{index}", "labels": {ROLE_LABEL: "inference"}}
        spec = inference(world)["spec"]["template"]["spec"]
        world.children.append({"kind": "Pod", "metadata": metadata, "spec": spec, "status": status})
    world.settings = NEW
    world.settle()
    assert world.status.reason == reason


@pytest.mark.parametrize("mended", [NEW, Settings(imagePullSecrets=["registry"])])
def test_a_job_that_cannot_pull_an_image_starts_once_the_chart_is_mended_and_no_sooner(mended):
    world = World(backoffLimit=0)
    world.settle()
    cannot_pull(world)
    assert (world.status.reason, world.status.restarts) == ("ImagePull", 0)
    world.settings = mended
    world.settle()
    cannot_pull(world)
    assert (world.status.reason, world.status.restarts) == ("ImagePull", 1)
    assert images(world) == {mended.images.trainer, mended.images.verifier}


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_job_stays_on_the_claim_that_holds_its_run(is_recorded):
    world = World().start()
    if not is_recorded:
        del world.job["status"]["claimName"]
    world.settings = Settings(claimName="other")
    world.change(suspend=True)
    world.children.remove(world.pods("coordinator")[0])
    world.settle()
    world.change(suspend=False)
    assert set(map(pods.claim, world.pods())) == {"leanagentrl"}


def test_a_job_that_is_applied_under_a_later_crd_waits_for_the_operator():
    world = World(later=False)
    world.settle()
    assert (world.says[:2], world.children) == (("Pending", "OperatorOutdated"), [])
    assert world.status.message.startswith("the CRD has spec.later, which")
    del world.job["spec"]["later"]  # As an operator that knows the field sees it.
    assert world.start().says == WELL


def test_a_later_crds_defaults_do_not_fail_a_running_job():
    world = World().start()
    status = world.job["status"]
    for part in (status, status.setdefault("progress", {}), status["conditions"][0]):
        part["later"] = 0
    world.change(later=False)
    assert (world.status.phase, len(world.pods())) == ("Running", 3)
