"""What a job's judge and its own Lean add to its manifests."""

import pytest

from leanagentrl.manifests.children import render
from leanagentrl.manifests.engines import judge_engine
from leanagentrl.manifests.settings import Settings
from leanagentrl.run.placement import place
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml
from tests.operator.jobs import UID
from tests.operator.test_manifests import REPOSITORY, TRUSTED_ROLES, pods, rendered
from tests.support.jobs import make_job

ENDPOINT = {"url": "https://judge.example/v1", "model": "large", "keySecret": {"name": "keys", "key": "a"}}


def containers(**spec):
    return {role: pod["containers"][0] for role, pod in pods(rendered(**spec)).items()}


def environment(container):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in container["env"]}


def test_a_pool_gets_a_deployment_a_service_and_the_jobs_secret():
    children = rendered(judge={"pool": {"replicas": 3, "gpus": 2}})
    own = {child["kind"]: child["spec"] for child in children if child["metadata"]["name"].endswith("-judge")}
    template = own["Deployment"]["template"]
    assert (own["Deployment"]["replicas"], own["Service"]["selector"]) == (3, template["metadata"]["labels"])
    judge, _ = template["spec"]["containers"]
    assert judge["resources"]["limits"] == {"nvidia.com/gpu": 2}
    assert environment(judge)["VLLM_API_KEY"] == environment(containers()["coordinator"])["LARL_SECRET"]
    assert environment(judge)["VLLM_SERVER_DEV_MODE"] == "0"


@pytest.mark.parametrize("engine", ["vllm", "embedded"])
def test_only_the_frozen_base_model_takes_the_jobs_revision_and_template(engine):
    model = {"name": "org/base", "revision": "v2", "chatTemplate": "{{ messages }}"}
    for pool, expected in (
        ({}, ("org/base", "v2", True)),
        ({"model": "org/other"}, ("org/other", None, False)),
    ):
        spec = {"model": model, "judge": {"pool": {"engine": engine, **pool}}}
        own = judge_engine(make_job(**spec).spec).model
        has_template = "--chat-template={{ messages }}" in containers(**spec)["judge"]["command"]
        assert (own.name, own.revision, has_template) == expected


@pytest.mark.parametrize("judge", [{"pool": {}}, {"endpoint": ENDPOINT}])
def test_without_beta_a_judge_adds_nothing(judge):
    def workloads(**spec):
        return [child for child in rendered(rewards={"beta": False}, **spec) if child["kind"] != "ConfigMap"]

    assert workloads(judge=judge) == workloads()


def test_the_coordinator_alone_gets_an_endpoints_key():
    by_role = containers(judge={"endpoint": ENDPOINT})
    keys = {role: key for role, each in by_role.items() if (key := environment(each).get("LARL_JUDGE_KEY"))}
    assert keys == {"coordinator": {"secretKeyRef": {"name": "keys", "key": "a"}}}


def test_verifiers_mount_the_volume_only_for_a_jobs_own_lean():
    assert "volumeMounts" not in containers()["verifier"]
    by_role = containers(rewards={"lean": {"path": "rules.lean"}})
    assert by_role["verifier"]["command"][-1] == f"--lean=/data/cache/jobs/{UID}.lean"
    assert environment(by_role["verifier"])["LARL_CACHE"] == environment(by_role["coordinator"])["LARL_CACHE"]


def test_the_example_of_the_whole_method_fills_eight_gpus_in_either_home():
    job = read_yaml(REPOSITORY / "examples" / "full-method.yaml", Job)
    assert job.spec.agent.plan and job.spec.rewards.need_judge(job.spec.workflow.chosen)
    assert set(pods(render(job, Settings()))) == TRUSTED_ROLES | {"judge"}
    assert place(job.spec, 8).replicas == {"inference": [[4], [5]], "judge": [[6, 7]]}
