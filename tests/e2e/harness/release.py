"""The chart, installed in a namespace of its own, and the jobs that are applied there."""

import json
import shutil
from dataclasses import dataclass

from ruamel.yaml import YAML

from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.programs import REPOSITORY, ProgramError, run, wait_for

NAMESPACE = "jobs"
CHART = REPOSITORY / "charts" / "leanagentrl"
_CHILD_KINDS = "pods,deployments,services,configmaps,secrets,networkpolicies"


def package(chart, folder, version):
    run("helm", "package", chart, f"--version={version}", f"--destination={folder}")
    return folder / f"leanagentrl-{version}.tgz"


def later_package(folder):
    """The chart as a later release would be: its CRD has one more field, `status.later`."""
    chart = shutil.copytree(CHART, folder / "later")
    crd = YAML(typ="safe").load(path := chart / "crds" / "leanagentrljobs.yaml")
    status = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    status["properties"]["later"] = {"type": "string"}
    path.write_text(json.dumps(crd))
    return package(chart, folder, "9.0.0")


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
    chart = package(CHART, cluster.kubeconfig.parent, "0.1.0")
    cluster.helm("install", "leanagentrl", chart, "--namespace", NAMESPACE, "--set-json", values, "--wait")
    return Release(cluster)


@dataclass(frozen=True)
class Release:
    cluster: Cluster
    namespace: str = NAMESPACE

    def kubectl(self, *arguments, stdin=""):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments, stdin=stdin)

    def apply(self, job):
        self.kubectl("apply", "--filename", "-", stdin=json.dumps(job))

    def upgrade(self, chart, *options):
        """As the manual says."""
        crd = self.cluster.helm("show", "crds", chart)
        self.kubectl("apply", "--server-side", "--force-conflicts", "--filename", "-", stdin=crd)
        options = ["--namespace", self.namespace, "--reset-then-reuse-values", *options]
        self.cluster.helm("upgrade", "leanagentrl", chart, *options)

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
