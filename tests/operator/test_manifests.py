import re
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from leanagentrl.manifests.children import render
from leanagentrl.manifests.names import ROLE_LABEL, labels
from leanagentrl.manifests.settings import Settings
from leanagentrl.spec.job import MAX_NAME_LENGTH, Job
from leanagentrl.spec.reading import read_yaml
from tests.operator.jobs import UID, resource

REPOSITORY = Path(__file__).parents[2]
TRUSTED_ROLES = {"coordinator", "rollout", "learner", "inference", "verifier"}


def rendered(**changes):
    return render(Job.model_validate(resource(**changes)), Settings())


def pods(children):
    templates = [
        child["spec"].get("template", child) for child in children if child["kind"] in ("Pod", "Deployment")
    ]
    return {template["metadata"]["labels"][ROLE_LABEL]: template["spec"] for template in templates}


def selects(selector, pod_labels):
    assert all(rule["operator"] == "NotIn" for rule in selector.get("matchExpressions", []))
    excluded = any(
        pod_labels.get(rule["key"]) in rule["values"] for rule in selector.get("matchExpressions", [])
    )
    return selector["matchLabels"].items() <= pod_labels.items() and not excluded


def may_connect(source, target, port):
    """By the rules of NetworkPolicy, for the parts of them that the job's policies use."""
    policies = [child["spec"] for child in rendered() if child["kind"] == "NetworkPolicy"]
    if any("Egress" in each["policyTypes"] and selects(each["podSelector"], source) for each in policies):
        assert not any("egress" in each for each in policies if selects(each["podSelector"], source))
        return False
    guards = [
        each for each in policies if "Ingress" in each["policyTypes"] and selects(each["podSelector"], target)
    ]
    return not guards or any(
        ("from" not in rule or any(selects(peer["podSelector"], source) for peer in rule["from"]))
        and ("ports" not in rule or {"port": port} in rule["ports"])
        for guard in guards
        for rule in guard.get("ingress", [])
    )


def test_only_the_jobs_trusted_pods_reach_each_other_and_anyone_may_scrape():
    job, other = Job.model_validate(resource()), Job.model_validate(resource(uid="other"))
    sandbox, strangers = labels(job, "sandbox"), [{}, labels(other, "rollout")]
    for role in TRUSTED_ROLES | {"judge"}:
        pod = labels(job, role)
        assert all(may_connect(labels(job, source), pod, 8000) for source in TRUSTED_ROLES)
        assert not any(
            may_connect(source, pod, port) for source in [sandbox, *strangers] for port in (8000, 6379)
        )
        assert not may_connect(pod, sandbox, 8000)
    assert not may_connect(sandbox, {}, 53)
    assert may_connect({}, labels(job, "coordinator"), 9090)
    assert not may_connect(sandbox, labels(job, "coordinator"), 9090)


def test_the_longest_name_leaves_room_for_every_child():
    job = Job.model_validate(resource("x" * MAX_NAME_LENGTH, rollout={"replicas": 1024}))
    children = render(job, Settings(), restart=99)
    names = [(child["kind"], child["metadata"]["name"]) for child in children]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch("[a-z][-a-z0-9]{0,61}[a-z0-9]", name) for _, name in names)


def test_the_job_owns_every_child_and_shares_none_with_its_namesake():
    children = rendered()
    assert {child["metadata"]["ownerReferences"][0]["uid"] for child in children} == {UID}
    names = {child["metadata"]["name"] for child in children}
    assert names.isdisjoint(child["metadata"]["name"] for child in rendered(uid="99999999"))


def test_only_the_pods_that_start_sandboxes_get_a_token_and_none_runs_as_root():
    by_role = pods(rendered())
    assert set(by_role) == TRUSTED_ROLES
    with_token = {role for role, pod in by_role.items() if pod["automountServiceAccountToken"]}
    assert with_token == {"coordinator", "rollout"}
    assert all(pod["securityContext"]["runAsNonRoot"] for pod in by_role.values())


def test_gpus_go_to_the_roles_that_ask_and_choose_vllm():
    by_role = pods(rendered(learner={"gpus": 8}, inference={"gpus": 2}))
    gpus = {
        role: pod["containers"][0]["resources"]["limits"].get("nvidia.com/gpu")
        for role, pod in by_role.items()
    }
    assert gpus == {"learner": 8, "inference": 2, "coordinator": None, "rollout": None, "verifier": None}
    inference = by_role["inference"]["containers"][0]
    assert inference["image"] == Settings().images.vllm
    assert "--tensor-parallel-size=2" in inference["command"]
    assert {"name": "shared-memory", "mountPath": "/dev/shm"} in inference["volumeMounts"]


def test_a_users_text_is_never_expanded_by_kubernetes():
    children = rendered(inference={"engine": "vllm", "vllmArgs": ["--x=$(VLLM_API_KEY)"]})
    assert pods(children)["inference"]["containers"][0]["command"][-1] == "--x=$$(VLLM_API_KEY)"


def test_each_inference_pod_draws_its_own_seed():
    command = pods(rendered())["inference"]["containers"][0]["command"]
    wrapper = [word.replace("$$", "$") for word in command[4 : command.index("python")]]
    outputs = {subprocess.check_output([*wrapper, "echo", "$HOME"], text=True) for _ in range(3)}
    assert len(outputs) == 3
    assert all(re.fullmatch(r"\$HOME --seed=\d+\n", output) for output in outputs)


def test_the_pods_read_the_job_that_was_applied():
    spec = {"agent": {"systemPrompt": 'Run $(pwd) "now"\n😀'}}
    (file,) = [child["data"]["job.json"] for child in rendered(**spec) if child["kind"] == "ConfigMap"]
    job = Job.model_validate_json(file)
    assert job.spec == Job.model_validate(resource(**spec)).spec
    assert job.metadata.uid == UID


def test_the_example_renders_before_it_has_a_uid():
    children = render(read_yaml(REPOSITORY / "examples" / "cluster.yaml", Job), Settings())
    assert set(pods(children)) == TRUSTED_ROLES
    assert not any("ownerReferences" in child["metadata"] for child in children)


def test_the_default_settings_are_the_charts():
    values = YAML(typ="safe").load(REPOSITORY / "charts" / "leanagentrl" / "values.yaml")
    assert Settings().images.document() == values["images"]
    assert Settings().claim_name == values["storage"]["claimName"]
