"""What the manifests open, read from the manifests. Nothing is sent to any address here."""

from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from leanagentrl.inference.engine import REQUEST_SECONDS
from leanagentrl.manifests.sandbox import Owner, sandbox_pod
from leanagentrl.spec.sandbox import Sandbox
from tests.operator.jobs import UID
from tests.operator.test_judge_and_lean import environment
from tests.operator.test_manifests import pods, rendered

INTERNET = {"internet": True, "nameservers": ["192.0.2.53"]}
INSIDE = [
    *("10.96.0.10", "172.31.0.1", "192.168.0.1", "100.100.100.200", "169.254.169.254", "168.63.129.16"),
    *("127.0.0.1", "224.0.0.1", "::1", "fd00:ec2::254", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"),
    "2002:a00:1::",
]
PUBLIC, PUBLIC_6 = "203.0.113.7", "2001:db8::7"
EVERY_ENGINE = {"inference": {"gpus": 1}, "judge": {"pool": {"gpus": 1}}}


def rules(network):
    children = rendered(sandbox={"network": network})
    (policy,) = [each["spec"] for each in children if each["metadata"]["name"].endswith("-sandbox")]
    assert (policy["policyTypes"], policy.get("ingress")) == (["Ingress", "Egress"], None)
    assert all(rule["to"] for rule in policy.get("egress", []))
    return policy.get("egress", [])


def is_open(rules, address, port=443):
    def holds(block):
        return ip_address(address) in ip_network(block)

    return any(
        holds(peer["ipBlock"]["cidr"]) and not any(map(holds, peer["ipBlock"].get("except", [])))
        for rule in rules
        if "ports" not in rule or port in [each["port"] for each in rule["ports"]]
        for peer in rule["to"]
    )


def test_by_default_nothing_is_open():
    assert rules(None) == rules({}) == []


@pytest.mark.parametrize("network", [INTERNET, {"ranges": ["0.0.0.0/0", "::/0"]}])
def test_the_widest_grant_opens_no_private_link_local_or_cluster_address(network):
    granted = rules(network | {"clusterRanges": ["198.51.100.0/24", "2001:db8:1::/48"]})
    assert (is_open(granted, PUBLIC), is_open(granted, PUBLIC_6)) == (True, "ranges" in network)
    for address in [*INSIDE, "198.51.100.9", "2001:db8:1::9"]:
        assert not is_open(granted, address) and not is_open(granted, address, 53)


def test_a_range_opens_itself_alone_and_a_nameserver_its_port_alone():
    granted = rules({"ranges": ["10.20.0.0/24", "fd00:1::/64"], "nameservers": ["10.0.0.2"]})
    assert (
        is_open(granted, "10.20.0.5") and is_open(granted, "fd00:1::5") and is_open(granted, "10.0.0.2", 53)
    )
    assert not any(is_open(granted, address) for address in [*INSIDE, PUBLIC, "10.20.1.0", "10.0.0.2"])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(INSIDE), st.integers(0, 32))
def test_each_exception_lies_strictly_within_its_range_as_kubernetes_demands(address, length):
    whole = ip_network((address, length), strict=False)
    ((peer,),) = [rule["to"] for rule in rules({"ranges": [str(whole)]})]
    assert all(
        hole != whole and hole.subnet_of(whole) for hole in map(ip_network, peer["ipBlock"].get("except", []))
    )


@pytest.mark.parametrize(
    "network",
    [{"internet": True}, {"ranges": ["10.0.0.1/8"]}, {"ranges": ["mirror"]}, {"nameservers": ["10.0.0.0/8"]}],
)
def test_a_doubtful_grant_is_refused(network):
    with pytest.raises(ValidationError):
        Sandbox(network=network)


def sandbox(secrets=(), **limits):
    return sandbox_pod("a", Owner("a", "a", "a"), {}, "a", Sandbox(**limits), [], {}, [], secrets)["spec"]


def test_a_sandbox_never_asks_the_clusters_dns():
    for pod, servers in ((sandbox(), ["127.0.0.1"]), (sandbox(network=INTERNET), INTERNET["nameservers"])):
        assert (pod["dnsPolicy"], pod["dnsConfig"]) == ("None", {"nameservers": servers})


def test_a_runtime_class_is_optional():
    assert "runtimeClassName" not in sandbox()
    assert sandbox(runtimeClassName="gvisor")["runtimeClassName"] == "gvisor"


def test_sandboxes_can_have_nodes_of_their_own():
    toleration = {"key": "sandboxes", "operator": "Exists"}
    pod = sandbox(nodeSelector={"pool": "sandboxes"}, tolerations=[toleration])
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"pool": "sandboxes"}, [toleration])


def test_every_pod_can_pull():
    every = [*pods(rendered(imagePullSecrets=["registry"], **EVERY_ENGINE)).values(), sandbox(["registry"])]
    assert [pod["imagePullSecrets"] for pod in every] == [[{"name": "registry"}]] * 7


@pytest.mark.parametrize(
    ("variable", "others"), [("HF_TOKEN", ["inference", "judge"]), ("LARL_GIT_CREDENTIALS", [])]
)
def test_only_what_downloads_can_log_in(variable, others):
    secret = {"name": "logins", "key": "a"}
    by_role = pods(rendered(huggingFaceToken=secret, gitCredentials=secret, **EVERY_ENGINE))
    containers = [each for pod in by_role.values() for each in pod["containers"]]
    assert {each["name"] for each in containers if variable in environment(each)} == {"coordinator", *others}


@pytest.mark.parametrize("role", ["inference", "judge"])
def test_an_engine_waits_for_the_files_that_the_coordinator_has_fetched(role):
    command = pods(rendered(**EVERY_ENGINE))[role]["containers"][0]["command"]
    assert command[3] == command[command.index("serve") + 1] == f"/data/cache/jobs/{UID}/{role}"


@pytest.mark.parametrize("role", ["inference", "judge"])
def test_vllm_listens_on_loopback_behind_its_guard(role):
    engine, guard = pods(rendered(**EVERY_ENGINE))[role]["containers"]
    assert {"--host=127.0.0.1", "--port=8001"} <= set(engine["command"])
    assert {"--engine=http://127.0.0.1:8001", "--port=8000"} <= set(guard["command"])
    assert environment(guard)["LARL_SECRET"] == environment(engine)["VLLM_API_KEY"]


@pytest.mark.parametrize("engine", ["vllm", "embedded"])
def test_no_load_that_the_coordinator_waits_for_trips_a_probe(engine):
    container = pods(rendered(inference={"engine": engine}))["inference"]["containers"][0]
    for probe in (container["startupProbe"], container["livenessProbe"]):
        assert probe["periodSeconds"] * (probe["failureThreshold"] - 1) > REQUEST_SECONDS


def test_the_coordinator_hears_sigterm_and_has_time_for_a_checkpoint():
    pod = pods(rendered())["coordinator"]
    assert pod["containers"][0]["command"][0] == "python" and pod["shareProcessNamespace"]
    assert pod["terminationGracePeriodSeconds"] >= 2 * 3600
