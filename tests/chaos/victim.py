"""A job that is there to be killed, and what must be true of it afterwards."""

import json
import time
from contextlib import suppress
from pathlib import Path

import psutil

from leanagentrl.episode.journal import read_group
from leanagentrl.manifests.names import SERVICE_PORT
from tests.e2e.harness.programs import ProgramError, wait_for
from tests.support.jobs import job_document
from tests.support.runs import NAMES, drawn_name, read_rows, write_task

GROUP_SIZE = 3
# Whatever the agent does, it passes: an episode that fails was lost, and scored all the same.
_TEST = "sleep 3; echo 1 >/logs/verifier/reward.txt"


class Victim:
    def __init__(self, release, name, model, updates, **spec):
        self.release, self.name, self.updates = release, name, updates
        self.folder = release.cluster.volume / "runs" / name
        for task in NAMES:
            write_task(release.cluster.volume / name / task, _TEST)
        job = job_document(
            model={"name": model},
            tasks={"train": [{"path": name}]},
            agent={"actions": "command", "maxSteps": 2, "maxReplyTokens": 1, "maxContextTokens": 512},
            training={"updates": updates, "tasksPerUpdate": 1, "groupSize": GROUP_SIZE, "replacements": 0},
            verifier={"processes": 1},
            sandbox={"cpus": 0.05, "memory": "256Mi", "disk": "64Mi"},
            **spec,
        )
        release.apply(job | {"metadata": {"name": name}})
        self.wait_for("a first update", self.rows)

    def rows(self):
        return read_rows(self.folder)

    def wait_for(self, what, check):
        def checked():
            with suppress(ProgramError):  # The API server may be the one that is away.
                if value := check():
                    return value
                status = self.release.status(self.name)
                assert status.get("phase") not in ("Failed", "Succeeded"), f"before {what}: {status}"
            return None

        return wait_for(what, checked, 600, longest_pause=1)

    def kill(self, role):
        """One pod of the role, with no warning."""
        self.wait_for(f"a {role} pod to kill", lambda: any(map(kill_pod, self.release.pods(self.name, role))))

    def recover_by_restart(self, what, fault):
        """Timed as a lone failure: one that follows another with no checkpoint between waits by design."""
        self.wait_for("the backoff's reset", lambda: self.release.status(self.name)["failures"] == 0)
        return self.recover(what, fault)

    def engine_is_healthy(self):
        """Asked of the engine itself: a pod's readiness trails it by seconds."""
        pod = self.release.pods(self.name, "inference")[0]["metadata"]["name"]
        self.release.ask(pod, SERVICE_PORT, "/health")
        return True

    def recover(self, what, fault, loaded=None):
        """Prints the time until an update has trained on a group that began after the fault.
        The time until `loaded()` holds is that of starting and loading a model, and is printed apart."""
        fault()
        since = ready = time.time()
        if loaded:
            self.wait_for(f"{what} to load its model", loaded)
            ready = time.time()

        def trained_on_new_work():
            recent = (row for row in self.rows() if row["update_ended"] > since)
            return next((row for row in recent if all(g.started > since for g in self.groups(row))), None)

        row = self.wait_for(f"a recovery from the loss of {what}", trained_on_new_work)
        loading = {"seconds_to_start_and_load": round(ready - since)} if loaded else {}
        report(what, row["update_ended"] - ready, **loading)
        return row

    def groups(self, row):
        return [
            read_group(p) for p in self.folder.glob(f"episodes/{row['attempt']}/{row['step']:06d}-*.json")
        ]

    def assert_finishes_soundly(self):
        self.release.wait_for_status(self.name, lambda status: status.get("phase") == "Succeeded", 900)
        rows = self.rows()
        assert [row["step"] for row in rows] == list(range(1, self.updates + 1))
        for draw, row in enumerate(rows):
            (group,) = self.groups(row)
            assert group.task == drawn_name(draw)
            assert [verdict.alpha for verdict in group.verdict.verdicts] == [1] * GROUP_SIZE
            assert draw - 1 <= min(group.versions) <= max(group.versions) <= draw
        files = [path for path in self.folder.glob("episodes/*/*") if path.suffix in (".json", ".replaced")]
        last = rows[-1]
        assert last["trained_episodes"] == self.updates * GROUP_SIZE
        assert len(files) * GROUP_SIZE == sum(
            last[f"{fate}_episodes"] for fate in ("trained", "stale", "rolled_back")
        )

        def only_the_log_is_left():
            return [pod["status"]["phase"] for pod in self.release.children(self.name, "pods")] == [
                "Succeeded"
            ]

        wait_for("every pod but the ended coordinator to go", only_the_log_is_left, 180)
        self.release.kubectl("delete", "larj", self.name)
        wait_for("every child to go", lambda: not self.release.children(self.name), 180)


def report(what, seconds, **more):
    print(json.dumps({"killed": what, **more, "seconds_to_recover": round(seconds)}), flush=True)


def kill_pod(pod):
    """Sends SIGKILL to the processes of the pod's containers, and says whether there were any."""
    running = [each for each in pod["status"].get("containerStatuses", []) if "running" in each["state"]]
    ids = [each["containerID"].rpartition("/")[2] for each in running]
    victims = []
    for process in psutil.process_iter():
        with suppress(OSError):
            cgroups = Path(f"/proc/{process.pid}/cgroup").read_text()
            victims += [process] if any(container in cgroups for container in ids) else []
    for process in victims:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return bool(victims)


def kill_api_server(cluster):
    """On kind it is a pod. On the throw-away node it descends from this process."""
    if pods := cluster.get("--namespace=kube-system", "pods", "--selector=component=kube-apiserver")["items"]:
        assert kill_pod(pods[0])
        return
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.name() == "kube-apiserver":
                process.kill()
                return
    raise AssertionError("there is no API server to kill")
