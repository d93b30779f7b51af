"""A job and its children in memory, changed as the operator decides."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import partial

from leanagentrl.manifests.names import ROLE_LABEL
from leanagentrl.manifests.settings import Settings
from leanagentrl.spec.progress import Progress
from leanagentrl.spec.status import Status
from leanagentrl_operator.decision import Seen, decide
from leanagentrl_operator.writes import key
from tests.operator.jobs import resource

RUNNING = {"phase": "Running"}
BEGUN = Progress()
GRACE_SECONDS = 600


def exited(code, message="", reason="Error"):
    state = {"terminated": {"exitCode": code, "message": message, "reason": reason}}
    return {"phase": "Failed" if code else "Succeeded", "containerStatuses": [{"state": state}]}


class World:
    def __init__(self, **spec):
        self.job = resource(**{"training": {"updates": 100}} | spec)
        self.children = []
        self.now = datetime(2027, 1, 1, tzinfo=UTC)
        self.settings = Settings()
        self.progress = self.claim = None
        self.is_deleted = False

    @property
    def status(self):
        return Status.model_validate(self.job["status"])

    @property
    def says(self):
        return self.status.phase, self.status.reason, self.status.message

    def one_pass(self, writes=None):
        """With `writes`, the operator dies after that many."""
        decision = decide(Seen(self.job, self.children, self.now, self.claim, self.progress), self.settings)
        steps = [partial(self.job.update, status=decision.status.document())]
        steps += [partial(self._write, write) for write in decision.writes]
        for step in steps[:writes]:
            step()
        return decision

    def settle(self, after_seconds=0):
        self.now += timedelta(seconds=after_seconds)
        for _ in range(5):
            self.one_pass()
        status, decision = self.status, self.one_pass()
        assert (decision.status, list(decision.writes)) == (status, []), "it still writes"
        return decision

    def start(self, progress=BEGUN):
        """The pods run, and the coordinator answers once."""
        self.settle()
        for pod in self.pods():
            pod["status"] = RUNNING
        before, self.progress = self.progress, progress
        self.settle()
        self.progress = before
        return self

    def change(self, **spec):
        self.job["spec"] |= spec
        self.job["metadata"]["generation"] += 1
        return self.settle()

    def pods(self, role=None):
        pods = [child for child in self.children if child["kind"] == "Pod"]
        return [pod for pod in pods if role in (None, pod["metadata"]["labels"][ROLE_LABEL])]

    def end(self, role, status):
        containers = [each | {"name": role} for each in status.get("containerStatuses", [])]
        self.pods(role)[0]["status"] = status | {"containerStatuses": containers}

    def mark_deleted(self, pod):
        pod["metadata"]["deletionTimestamp"] = (self.now + timedelta(seconds=GRACE_SECONDS)).isoformat()

    def _write(self, write):
        target = write.target
        others = [child for child in self.children if key(child) != key(target)]
        if target is self.job:
            self.is_deleted = True
        elif write.verb == "delete":
            takes_its_time = target in self.pods("coordinator") and target.get("status") == RUNNING
            if takes_its_time and write.grace_seconds is None:
                self.mark_deleted(target)
            else:
                self.children = others
        elif target["kind"] != "Secret":
            assert (len(others) == len(self.children)) == (write.verb == "create")
            self.children = [*others, deepcopy(target)]
            self.children[-1]["metadata"]["creationTimestamp"] = self.now.isoformat()
