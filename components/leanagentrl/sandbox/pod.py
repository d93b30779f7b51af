"""Sandboxes on a cluster: a pod each, reached over one exec stream."""

import logging
import os
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from kubernetes.aio.client import CoreV1Api
from kubernetes.aio.stream import WsApiClient

from leanagentrl.concurrency import allow_many_connections
from leanagentrl.errors import InfrastructureError
from leanagentrl.manifests.names import Manifest
from leanagentrl.manifests.network import CHECK_LABELS, OFFLINE_LABEL
from leanagentrl.manifests.sandbox import (
    HOLDER_LABEL,
    OWNER_LABEL,
    READER_LABEL,
    Owner,
    image_labels,
    sandbox_pod,
)
from leanagentrl.sandbox.base import (
    SUPERVISOR_ARGUMENTS,
    SUPERVISOR_VARIABLE,
    SandboxRuinedError,
    Stream,
    blank_folders,
    supervisor_script,
)
from leanagentrl.sandbox.image import Start
from leanagentrl.sandbox.isolation import check_enforcement
from leanagentrl.sandbox.pod_api import client, configuration, remove_strays
from leanagentrl.sandbox.pod_holders import HOLDER_ROOM, Holders
from leanagentrl.sandbox.pod_images import held_at_its_start, read_start
from leanagentrl.sandbox.pod_stream import PREAMBLE, Pod
from leanagentrl.sandbox.room import fitted
from leanagentrl.sandbox.shell import Shell
from leanagentrl.sandbox.together import Together
from leanagentrl.spec.needs import Needs
from leanagentrl.spec.sandbox import Sandbox

_HEARTBEAT_SECONDS = 20
_READER_CPUS = 0.1
_SLOW_START_SECONDS = 30
_SWEEP_SECONDS = 300

_in_use: set[str] = set()
"""The pods of this process, which is the only one in its own pod to start any."""

log = logging.getLogger(__name__)


class PodSandboxes:
    """For a process that itself runs in a pod, which POD_NAME, POD_UID and POD_NAMESPACE name."""

    def __init__(
        self, limits: Sandbox, default_image: str, labels: dict[str, str], pull_secrets: Sequence[str] = ()
    ) -> None:
        self.ahead = limits.ahead
        self._limits = limits
        self._default_image = default_image
        self._labels = labels
        self._pull_secrets = pull_secrets
        self._starting: dict[Pod, float] = {}
        self._next_sweep = 0.0
        self._holders = Holders(limits.ahead)
        self._starts: dict[str, Start] = {}
        self._reading = Together(self._read_start)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._limits, self._default_image, self._labels, self._pull_secrets)

    def check(self, needs: Needs) -> None:
        """Only a node can tell whether an image runs."""
        fitted(self._limits, needs)

    def trouble(self) -> str:
        for pod, since in list(self._starting.items()):  # Another thread may be asking.
            if time.monotonic() - since > _SLOW_START_SECONDS:
                return f"a sandbox cannot start: {pod.wait}"
        return ""

    async def check_isolation(self) -> None:
        """For the coordinator, at POD_IP. Raises InputError if the cluster lets a sandbox reach it."""
        if self._limits.waive_network_check:
            log.warning("spec.sandbox.waiveNetworkCheck is set: sandboxes may be able to reach any address")
            return
        log.info("Checking that the cluster enforces NetworkPolicy")
        marked = self._labels | CHECK_LABELS
        checker = PodSandboxes(self._limits, self._default_image, marked, self._pull_secrets)
        checker._starting = self._starting  # So that `trouble` tells of its sandbox too.
        try:
            async with checker.open(Needs()) as stream:
                shell = Shell(stream, self._limits)
                await shell.start(None, {})
                await check_enforcement(os.environ["POD_IP"], shell.probe)
        except (InfrastructureError, SandboxRuinedError) as error:
            raise InfrastructureError(f"the sandboxes' network could not be checked: {error}") from error

    @asynccontextmanager
    async def open(self, needs: Needs) -> AsyncIterator[Stream]:
        await self.tidy()
        limits, image, start = fitted(self._limits, needs), needs.image or self._default_image, Start()
        if needs.image or needs.users:
            start = self._starts.get(image) or await self._reading.get(image)
        if not needs.users:  # Only a change of user needs a supervisor that is root.
            start = replace(start, user="")
        async with self._pod(self._manifest(needs, limits, {}, start)) as pod:
            yield pod

    async def pull_ahead(self, needs: Needs) -> None:
        if needs.image and self.ahead:
            limits = self._limits.model_copy(update=HOLDER_ROOM)
            holder = self._manifest(Needs(needs.image, offline=True), limits, {HOLDER_LABEL: "true"}, Start())
            await self._holders.hold(needs.image, self._pod(holder), _owner().namespace)

    async def tidy(self) -> None:
        """A removal can fail, and Ray starts a worker that has crashed again in the same pod."""
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            owner = _owner()
            with suppress(ConnectionError, InfrastructureError):
                async with client() as calls:
                    await remove_strays(calls, owner.namespace, f"{OWNER_LABEL}={owner.uid}", _in_use)

    async def _read_start(self, image: str) -> Start:
        limits = self._limits.model_copy(update=HOLDER_ROOM | {"cpus": min(self._limits.cpus, _READER_CPUS)})
        manifest = self._manifest(Needs(image, offline=True), limits, {READER_LABEL: "true"}, Start())
        async with self._pod(held_at_its_start(manifest)) as pod:
            self._starts[image] = await read_start(pod, image)
        return self._starts[image]

    def _manifest(self, needs: Needs, limits: Sandbox, labels: dict[str, str], start: Start) -> Manifest:
        owner = _owner()
        name = f"{owner.name}-sandbox-{secrets.token_hex(5)}"  # The chart's admission policy knows this form.
        labels = self._labels | labels | (image_labels(needs.image) if needs.image else {})
        if needs.offline:
            labels, limits = labels | {OFFLINE_LABEL: "true"}, limits.model_copy(update={"network": None})
        return sandbox_pod(
            name,
            owner,
            labels,
            needs.image or self._default_image,
            limits,
            ["bash", *SUPERVISOR_ARGUMENTS],
            {SUPERVISOR_VARIABLE: supervisor_script(f"{PREAMBLE}; {start.variables(needs)}")},
            blank_folders(needs),
            self._pull_secrets,
            as_root=bool(start.user),
        )

    @asynccontextmanager
    async def _pod(self, manifest: Manifest) -> AsyncIterator[Pod]:
        allow_many_connections()
        name = manifest["metadata"]["name"]
        async with client() as calls, WsApiClient(configuration(), heartbeat=_HEARTBEAT_SECONDS) as execs:
            pod = Pod(calls, CoreV1Api(execs), manifest)
            _in_use.add(name)
            try:
                await self._start(pod)
                yield pod
            finally:
                _in_use.remove(name)
                await pod.remove()

    async def _start(self, pod: Pod) -> None:
        self._starting[pod] = time.monotonic()
        try:
            await pod.start()
        finally:
            del self._starting[pod]


def _owner() -> Owner:
    return Owner(os.environ["POD_NAME"], os.environ["POD_UID"], os.environ["POD_NAMESPACE"])
