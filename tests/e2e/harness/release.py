"""The chart, installed in a namespace of its own, and the jobs that are applied there."""

import json
from dataclasses import dataclass

from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.programs import REPOSITORY, ProgramError, wait_for

NAMESPACE = "jobs"
CHART = REPOSITORY / "charts" / "leanagentrl"
_CHILD_KINDS = "pods,deployments,services,configmaps,secrets,networkpolicies"


def install(cluster, images):
    storage = {"className": "e2e", "size": "10Gi", "accessMode": "ReadWriteMany"}
    volume = {
        "storageClassName": storage["className"],
        "capacity": {"storage": storage["size"]},
        "accessModes": [storage["accessMode"]],
        "hostPath": {"path": str(cluster.volume)},
    }
    cluster.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "e2e"}, "spec": volume}
    )
    cluster.kubectl("create", "namespace", NAMESPACE)
    cluster.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=baseline")
    values = json.dumps({"images": images, "storage": storage})
    cluster.helm("install", "leanagentrl", CHART, "--namespace", NAMESPACE, "--set-json", values, "--wait")
    return Release(cluster)


@dataclass(frozen=True)
class Release:
    cluster: Cluster
    namespace: str = NAMESPACE

    def kubectl(self, *arguments, stdin=""):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments, stdin=stdin)

    def apply(self, job):
        self.kubectl("apply", "--filename", "-", stdin=json.dumps(job))

    def status(self, name):
        return self.cluster.get("--namespace", self.namespace, "larj", name).get("status", {})

    def children(self, name, kinds=_CHILD_KINDS):
        return self.cluster.get(
            "--namespace", self.namespace, kinds, f"--selector=leanagentrl.io/job={name}"
        )["items"]

    def pods(self, name, role):
        pods = self.children(name, "pods")
        return [pod for pod in pods if pod["metadata"]["labels"]["leanagentrl.io/role"] == role]

    def ask(self, pod, port, path):
        """A GET, passed on by the API server."""
        return self.kubectl(
            "get", "--raw", f"/api/v1/namespaces/{self.namespace}/pods/{pod}:{port}/proxy{path}"
        )

    def wait_for_status(self, name, check, seconds=120, longest_pause=3):
        """Gives up early on a job that has ended otherwise."""

        def reached():
            status = self.status(name)
            if check(status):
                return status
            assert status.get("phase") not in ("Succeeded", "Failed"), status
            return None

        return wait_for(f"the status of {name}", reached, seconds, longest_pause)

    def describe(self):
        """What a person would look at after a failure."""
        parts = [self.kubectl("get", "larj,pods", "--output=wide")]
        parts.append(self.kubectl("get", "events", "--field-selector=type=Warning"))
        for pod in self.kubectl(
            "get", "pods", "--selector=leanagentrl.io/role!=sandbox", "--output=name"
        ).split():
            try:
                parts.append(f"--- {pod}\n{self.kubectl('logs', pod, '--tail=60')}")
            except ProgramError as error:
                parts.append(str(error))
        return "\n".join(parts)
