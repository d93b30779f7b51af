"""Real Prometheus, set up from the chart's monitoring objects as the Prometheus Operator would."""

import json
import re
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import urlopen

from ruamel.yaml import YAML

from tests.e2e.harness.programs import CLIENT_PACKAGES, put_on_path, run
from tests.e2e.harness.release import CHART, NAMESPACE


def monitoring_objects(kind):
    put_on_path(CLIENT_PACKAGES)
    monitoring = dict.fromkeys(["podMonitor", "alerts", "dashboard"], True) | {"stalledSeconds": 3600}
    chart = [CHART, f"--namespace={NAMESPACE}", "--show-only=templates/monitoring.yaml"]
    text = run(
        "helm", "template", "leanagentrl", *chart, "--set-json", json.dumps({"monitoring": monitoring})
    )
    return [each for each in YAML(typ="safe").load_all(text) if each["kind"] == kind]


class Prometheus:
    """It is outside the node's network, so it scrapes through the API server."""

    def __init__(self, release, folder):
        self._release, self._folder = release, folder
        self._monitors = monitoring_objects("PodMonitor")
        self._port, self._proxy_port = _free_ports()

    @contextmanager
    def running(self):
        (rules,) = monitoring_objects("PrometheusRule")
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.json"],
            "scrape_configs": list(map(_scrape_config, self._monitors)),
        }
        (self._folder / "rules.json").write_text(json.dumps(rules["spec"]))
        (self._folder / "config.json").write_text(json.dumps(config))
        self.discover()
        # By itself the proxy would give every user of this machine the whole cluster.
        proxy = ["proxy", f"--port={self._proxy_port}", "--accept-paths=/proxy/metrics$"]
        commands = [
            ["kubectl", "--kubeconfig", self._release.cluster.kubeconfig, *proxy],
            ["prometheus", "--config.file=config.json", f"--web.listen-address=127.0.0.1:{self._port}"],
        ]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes = [subprocess.Popen(command, cwd=self._folder, **quiet) for command in commands]
        try:
            yield self
        finally:
            for process in processes:
                process.kill()
                process.wait()

    def discover(self):
        pods = self._release.cluster.get("--namespace", NAMESPACE, "pods")["items"]
        for monitor in self._monitors:
            wanted, (endpoint,) = (
                monitor["spec"]["selector"]["matchLabels"],
                monitor["spec"]["podMetricsEndpoints"],
            )
            targets = [
                self._target(pod["metadata"], port["containerPort"])
                for pod in pods
                if wanted.items() <= pod["metadata"].get("labels", {}).items()
                for port in pod["spec"]["containers"][0].get("ports", [])
                if port["name"] == endpoint["port"]
            ]
            (self._folder / "part").write_text(json.dumps(targets))
            (self._folder / "part").replace(self._folder / _targets_file(monitor))

    def ever(self, query):
        """The series that the query has given at any time."""
        with suppress(OSError):
            question = urlencode({"query": f"max_over_time(({query})[1h:1s])"})
            with urlopen(f"http://127.0.0.1:{self._port}/api/v1/query?{question}", timeout=60) as answer:
                return json.load(answer)["data"]["result"]
        return []

    def _target(self, pod, port):
        labels = {
            "__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", key): value
            for key, value in pod["labels"].items()
        }
        path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod['name']}:{port}/proxy/metrics"
        labels |= {"__metrics_path__": path, "namespace": NAMESPACE, "pod": pod["name"]}
        return {"targets": [f"127.0.0.1:{self._proxy_port}"], "labels": labels}


def _scrape_config(monitor):
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    relabelings = [
        {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in each.items()}
        for each in endpoint.get("relabelings", [])
    ]
    return {
        "job_name": monitor["metadata"]["name"],
        "file_sd_configs": [{"files": [_targets_file(monitor)]}],
        "relabel_configs": relabelings,
    }


def _targets_file(monitor):
    return f"{monitor['metadata']['name']}.targets.json"


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]
