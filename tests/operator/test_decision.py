import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leanagentrl.manifests.names import RESTART_LABEL, ROLE_LABEL
from leanagentrl.spec.progress import Progress
from tests.operator.world import GRACE_SECONDS, RUNNING, World, exited

WELL = ("Running", "", "")


def workloads(world):
    return [child for child in world.children if child["kind"] in ("Pod", "Deployment")]


def test_a_job_is_pending_until_its_coordinator_and_learner_run():
    world = World(learner={"replicas": 2})
    assert world.one_pass().writes[0].target["kind"] == "Secret"
    for pod in world.pods():
        pod["status"] = RUNNING
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no GPU"}
    world.pods("learner")[1]["status"] = {"phase": "Pending", "conditions": [condition]}
    world.settle()
    assert world.says == (
        "Pending",
        "Unschedulable",
        "waiting for pod run-1a2b3-learner-0-1: Unschedulable: no GPU",
    )
    assert world.start().says == WELL


def test_a_job_is_not_progressing_until_its_run_has_begun_and_keeps_its_figures_meanwhile():
    def progresses():
        return world.status.conditions[0].status

    world = World().start(Progress(step=7))
    world.end("learner", exited(1))
    assert (world.start(None).status.reason, progresses()) == ("Preparing", "False")
    world.start(Progress(preparing="downloading weights"))
    assert world.says == ("Running", "Preparing", "the coordinator is downloading weights")
    assert (world.status.progress.step, progresses()) == (7, "False")
    world.start(Progress(preparing="testing the network", trouble="a sandbox cannot start"))
    assert world.says == ("Running", "Waiting", "a sandbox cannot start")
    assert (world.start().says, progresses()) == (WELL, "True")


def test_a_condition_keeps_its_time_until_it_changes():
    world = World()
    world.settle()
    world.settle(after_seconds=60)
    times = {
        each.type: (each.status, each.last_transition_time[-6:]) for each in world.start().status.conditions
    }
    assert times == {"Progressing": ("True", "01:00Z")} | dict.fromkeys(
        ["Suspended", "Succeeded", "Failed"], ("False", "00:00Z")
    )


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        ({}, "CrashLoopBackOff"),
        ({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, "OutOfMemory"),
        ({"terminated": {"exitCode": 1, "message": "torch: CUDA out of memory"}}, "OutOfMemory"),
    ],
)
def test_a_running_job_names_a_judge_that_cannot_start_and_does_not_restart(last, reason):
    world = World(judge={"pool": {}}).start()
    container = {"name": "judge", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": last}
    judge = {"kind": "Pod", "metadata": {"name": "judge-x", "labels": {ROLE_LABEL: "judge"}}, "spec": {}}
    world.children.append(judge | {"status": RUNNING | {"containerStatuses": [container]}})
    world.settle()
    assert world.says[:2] == ("Running", reason)
    assert "pod judge-x" in world.status.message
    container |= {"state": {"running": {}}, "ready": True}
    world.settle()
    assert (world.says, world.status.restarts) == (WELL, 0)


@pytest.mark.parametrize(("nodes", "reason"), [("aaa", "Starting"), ("aab", "VolumeMode")])
def test_a_volume_for_one_node_is_blamed_only_on_several(nodes, reason):
    world = World()
    world.claim = {"metadata": {"name": "leanagentrl"}, "spec": {"accessModes": ["ReadWriteOnce"]}}
    world.settle()
    for pod, node in zip(world.pods(), nodes, strict=True):
        pod["spec"]["nodeName"] = node
    world.settle()
    assert world.status.reason == reason


@pytest.mark.parametrize(
    ("annotation", "verdict", "reason"),
    [
        ("other", {}, "Starting"),
        ("other", {"reason": "Unschedulable", "message": "Insufficient cpu"}, "Unschedulable"),
        ("other", {"reason": "Unschedulable", "message": "unbound PersistentVolumeClaims"}, "VolumeUnbound"),
        ("other", {"reason": "SchedulerError", "message": 'plugin "VolumeBinding"'}, "VolumeUnbound"),
        ("volume.kubernetes.io/selected-node", {}, "VolumeUnbound"),
    ],
)
def test_an_unbound_claim_is_named_once_a_pod_waits_for_it(annotation, verdict, reason):
    world = World()
    world.claim = {
        "metadata": {"name": "leanagentrl", "annotations": {annotation: "a"}},
        "spec": {"accessModes": ["ReadWriteMany"], "storageClassName": "disk"},
        "status": {"phase": "Pending"},
    }
    world.settle()
    for pod in world.pods() if verdict else ():
        pod["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", **verdict}]}
    world.settle()
    is_named = "claim leanagentrl (ReadWriteMany, of class disk)" in world.status.message
    assert (world.status.reason, is_named) == (reason, reason == "VolumeUnbound")


def test_a_job_that_succeeds_keeps_its_log_and_never_runs_again():
    world = World().start()
    world.end("learner", exited(1))  # Workers fail once the head has gone.
    world.end("coordinator", exited(0))
    world.settle()
    assert (world.says, world.status.progress.step) == (("Succeeded", "", ""), 100)
    assert workloads(world) == world.pods("coordinator") != []

    world.children.clear()
    world.change(suspend=True)
    assert (world.status.phase, world.children) == ("Succeeded", [])


def test_a_sidecar_that_ends_well_is_no_success():
    world = World().start()
    sidecar = exited(0)["containerStatuses"][0] | {"name": "proxy"}
    world.pods("coordinator")[0]["status"] = RUNNING | {"containerStatuses": [sidecar]}
    world.settle()
    assert world.status.phase == "Running"


@pytest.mark.parametrize(
    ("role", "ending", "cause"),
    [
        ("coordinator", exited(1, "disk full"), "coordinator-0-0 exited 1: disk full"),
        ("learner", exited(137, reason="OOMKilled"), "learner-0-0 exited 137: OOMKilled"),
        ("learner", exited(2), "learner-0-0 exited 2"),
        ("learner", exited(0, reason="Completed"), "learner-0-0 exited 0: Completed"),
        ("learner", {"phase": "Failed", "reason": "Evicted"}, "learner-0-0 ended: Evicted"),
    ],
)
def test_a_pod_that_ends_restarts_the_ray_group_alone(role, ending, cause):
    def lasting():
        return [child for child in world.children if child["kind"] not in ("Pod", "ConfigMap")]

    world = World().start()
    others = lasting()
    world.end(role, ending)
    world.settle(after_seconds=1)
    assert (world.status.restarts, world.status.last_failure) == (1, f"pod run-1a2b3-{cause}")
    assert [pod["metadata"]["labels"][RESTART_LABEL] for pod in world.pods()] == ["1"] * 3
    assert lasting() == others


def test_a_worker_that_dies_at_once_is_named_and_replaced_after_a_pause():
    world = World(backoffLimit=0).start()
    world.end("rollout", exited(137, reason="OOMKilled"))
    world.settle()
    assert world.says[:2] == ("Running", "OutOfMemory")
    world.settle(after_seconds=30)
    assert "status" not in world.pods("rollout")[0]
    assert (world.start().says, world.status.restarts) == (WELL, 0)


def test_a_worker_on_a_lost_node_is_replaced():
    world = World().start()
    world.mark_deleted(world.pods("rollout")[0])
    world.settle(after_seconds=GRACE_SECONDS + 31)
    assert "deletionTimestamp" not in world.pods("rollout")[0]["metadata"]


@pytest.mark.parametrize("fate", ["gone", "overdue", "node lost"])
def test_a_deleted_coordinator_keeps_its_learner_until_it_can_save_no_more(fate):
    world = World().start()
    (pod,) = world.pods("coordinator")
    world.mark_deleted(pod)
    world.settle()
    assert (world.status.reason, len(world.pods())) == ("Checkpointing", 3)
    if fate == "gone":
        world.children.remove(pod)
    if fate == "node lost":
        evicted = {"type": "DisruptionTarget", "reason": "DeletionByTaintManager"}
        pod["status"] = RUNNING | {"conditions": [evicted, {"type": "Ready", "status": "False"}]}
    world.settle(after_seconds=GRACE_SECONDS + 31 if fate == "overdue" else 0)
    assert (world.status.restarts, world.status.last_failure) == (
        1,
        "pod run-1a2b3-coordinator-0-0 was deleted",
    )
    assert len(world.pods()) == (3 if fate == "gone" else 4)


@pytest.mark.parametrize("phase", ["Running", "Failed"])
@pytest.mark.parametrize(
    ("message", "reason"),
    [("spec.tasks.train[0]: no such folder", "InvalidInput"), ("/data/a.lean:2:7: unknown", "LeanError")],
)
def test_bad_input_is_not_retried_and_its_log_is_kept(phase, message, reason):
    world = World().start()
    world.end("coordinator", exited(2, message) | {"phase": phase})
    world.settle()
    assert world.says == ("Failed", reason, message)
    assert world.pods() == world.pods("coordinator") != []


def test_an_invalid_job_fails_with_the_reason_and_gets_no_children():
    world = World(training={"groupSize": 1})
    world.settle()
    assert (world.status.phase, world.children) == ("Failed", [])
    assert "spec.training.groupSize" in world.status.message


def test_only_a_new_checkpoint_resets_the_backoff():
    world = World(backoffLimit=1)
    for checkpoints, failures in [([5], 0), ([0, 5, 6], 0), ([0, 6], 1)]:
        world.start()
        for checkpoint in checkpoints:
            world.progress = Progress(checkpoint=checkpoint)
            world.settle()
        assert world.status.failures == failures
        world.progress = None
        world.end("learner", exited(1))
        world.settle()
    assert (world.status.phase, world.status.restarts) == ("Failed", 2)


def test_the_rates_stay_until_a_restarted_run_has_new_ones():
    world = World().start()
    for world.progress in (Progress(step=3, passRate=0.5), Progress(step=2)):
        world.settle()
    assert world.status.progress == Progress(step=2, passRate=0.5)


@pytest.mark.parametrize(
    "change", [{"suspend": True}, {"rollout": {"replicas": 1}}, {"rollout": {"replicas": 3}}]
)
def test_a_refusal_stands_while_its_write_is_tried_again(change):
    world = World(rollout={"replicas": 2}).start()
    world.job["spec"] |= change
    world.one_pass(writes=1)
    world.job["status"] |= {"reason": "Refused", "message": "by a policy"}
    assert world.one_pass(writes=1).writes
    assert world.says[1:] == ("Refused", "by a policy")
    world.settle()
    assert world.status.reason != "Refused"


def test_a_job_that_is_applied_suspended_gets_no_pods():
    world = World(suspend=True)
    world.settle()
    assert (world.status.phase, world.children) == ("Suspended", [])


def test_a_suspension_that_is_taken_back_is_no_failure():
    world = World(backoffLimit=0).start()
    world.change(suspend=True)
    world.change(suspend=False)
    assert world.says == ("Suspending", "", "the coordinator finishes its update, and saves the run")
    world.end("coordinator", exited(143))
    world.children.remove(world.pods("coordinator")[0])
    assert (world.start().says, world.status.restarts) == (WELL, 0)


def test_a_deadline_counts_from_the_resume_and_waits_for_the_checkpoint():
    world = World(activeDeadlineSeconds=100, ttlSecondsAfterFinished=0, suspend=True)
    world.settle()
    world.settle(after_seconds=1000)
    assert world.change(suspend=False).again_in == 100
    world.start().settle(after_seconds=100)
    assert world.says[:2] == ("Failed", "DeadlineExceeded")
    assert (len(world.pods()), world.is_deleted) == (3, False)
    world.children.remove(world.pods("coordinator")[0])
    world.one_pass()
    world.one_pass()
    assert (workloads(world), world.is_deleted) == ([], True)


def test_a_template_that_the_chart_does_not_allow_makes_nothing():
    world = World(judge={"pool": {"podTemplate": {"mounts": [{"path": "/host", "hostPath": "/"}]}}})
    world.settle()
    assert (world.says[:2], world.children) == (("Pending", "NotAllowed"), [])
    assert world.status.message.startswith("spec.judge.pool.podTemplate: '/'")


@settings(max_examples=25)
@given(
    st.integers(0, 3), st.lists(st.integers(0, 18), max_size=4), st.sampled_from(["coordinator", "learner"])
)
def test_each_failure_counts_once_wherever_the_operator_dies(limit, deaths, role):
    world = World(backoffLimit=limit)
    for failures in range(limit + 1):
        for writes in deaths:
            world.one_pass(writes)
        world.settle()
        world.settle(after_seconds=600)
        assert (world.start().status.phase, world.status.restarts) == ("Running", failures)
        assert len(world.pods()) == 3
        world.end(role, exited(1, "lost"))
    world.settle()
    assert (world.status.phase, world.status.restarts) == ("Failed", limit)
    assert world.status.message.startswith(f"backoffLimit ({limit}) is spent")
    assert world.pods("rollout") == []
