"""One sandbox pod, from its creation to its removal, and the exec stream into it."""

import asyncio
import logging
from contextlib import AsyncExitStack, aclosing, suppress
from http import HTTPStatus
from typing import Any

import aiohttp
from kubernetes.aio.client import CoreV1Api
from kubernetes.aio.stream.ws_client import ERROR_CHANNEL, STDIN_CHANNEL, STDOUT_CHANNEL

from leanagentrl.errors import InfrastructureError
from leanagentrl.manifests.names import Manifest
from leanagentrl.sandbox.base import SandboxRuinedError
from leanagentrl.sandbox.pod_api import (
    CALL_SECONDS,
    connection_errors,
    create,
    delete,
    raise_for_status,
    retrying,
    watch,
)
from leanagentrl.sandbox.pod_status import is_running, why_waiting
from leanagentrl.sandbox.protocol import GRACE_SECONDS

START_SECONDS = 900
"""For a pod to get a node and pull its image."""

_MESSAGE_BYTES = 2**15

# The supervisor holds both ends of its pipes, so it outlives any stream.
PREAMBLE = "exec 3<> <(:) 4<> <(:); _confine() { ulimit -c 0; }"
# An earlier relay may linger behind a broken connection, where it would swallow replies.
_RELAY = """
PATH=/usr/bin:/bin; unset LD_LIBRARY_PATH LD_PRELOAD
for each in /proc/[0-9]*; do
  [[ $each/fd/0 -ef /proc/1/fd/4 || $each/fd/1 -ef /proc/1/fd/3 ]] && kill -KILL "${each#/proc/}"
done
cat </proc/1/fd/4 & replies=$!
cat <&0 >/proc/1/fd/3 &
wait -n; kill -KILL $replies $!
"""
# Not through the image's PATH or BASH_ENV, where an agent that is not root may be able to write.
_RELAY_COMMAND = ["/proc/1/exe", "-p", "-c", _RELAY]

log = logging.getLogger(__name__)


class Pod:
    def __init__(self, calls: CoreV1Api, execs: CoreV1Api, manifest: Manifest) -> None:
        self._calls, self._execs, self._manifest = calls, execs, manifest
        self._name, self._namespace = manifest["metadata"]["name"], manifest["metadata"]["namespace"]
        self.wait = "the API server does not answer"
        """What its start is waiting for."""
        self._attachment = AsyncExitStack()
        self._socket: aiohttp.ClientWebSocketResponse | None = None

    async def start(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                await retrying(START_SECONDS)(self._create_and_watch)
        except (ConnectionError, TimeoutError):
            raise InfrastructureError(
                f"pod {self._name} did not start in {START_SECONDS} s: {self.wait}"
            ) from None
        except SandboxRuinedError as error:
            raise InfrastructureError(
                f"pod {self._name} did not start; does its image have bash 5? {error}"
            ) from None

    async def remove(self) -> None:
        try:
            await retrying(CALL_SECONDS)(delete, self._calls, self._namespace, self._name)
        except (ConnectionError, InfrastructureError) as error:
            log.warning("Pod %s is left for later: %s", self._name, error)
        await self._attachment.aclose()

    async def send(self, data: bytes) -> None:
        if self._socket is None:
            await self._attach()
        assert self._socket is not None
        with connection_errors():
            for start in range(0, len(data), _MESSAGE_BYTES):
                await self._socket.send_bytes(bytes([STDIN_CHANNEL]) + data[start : start + _MESSAGE_BYTES])

    async def receive(self) -> bytes:
        assert self._socket is not None
        with connection_errors():
            message = await self._socket.receive()
        if message.type != aiohttp.WSMsgType.BINARY:
            raise ConnectionError("the exec stream dropped")
        channel, data = message.data[0], bytes(message.data[1:])
        if channel == ERROR_CHANNEL:
            # Anything but these is the failure of a hop on the way to the container.
            inside = (b'"Success"', b"NonZeroExitCode", b"OCI runtime exec failed")
            raise (EOFError if any(sign in data for sign in inside) else ConnectionError)(data.decode())
        return data if channel == STDOUT_CHANNEL else b""

    async def reattach(self) -> None:
        await self._attachment.aclose()
        with connection_errors():
            response = await self._calls.read_namespaced_pod_without_preload_content(
                self._name, self._namespace, _request_timeout=CALL_SECONDS
            )
            if response.status == HTTPStatus.NOT_FOUND:
                raise InfrastructureError(f"pod {self._name} was deleted")
            await raise_for_status(response)
            pod = await response.json()
        if not is_running(pod):
            raise ConnectionError(f"pod {self._name} is not ready")
        await self._attach()

    async def output_of(self, command: list[str]) -> bytes:
        """For a pod that has no supervisor. The command has no input, and may run more than once."""

        async def run() -> bytes:
            output = b""
            await self._attach(command, stdin=False)
            with connection_errors(), suppress(EOFError):
                async with asyncio.timeout(CALL_SECONDS):
                    while True:
                        output += await self.receive()
            return output

        try:
            return await retrying(GRACE_SECONDS)(run)
        except ConnectionError as error:
            raise InfrastructureError(f"pod {self._name} cannot be reached: {error}") from error

    async def _attach(self, command: list[str] = _RELAY_COMMAND, *, stdin: bool = True) -> None:
        with connection_errors():
            async with asyncio.timeout(CALL_SECONDS):
                opening: Any = await self._execs.connect_get_namespaced_pod_exec_without_preload_content(
                    self._name, self._namespace, command=command, stdin=stdin, stdout=True
                )
                self._socket = await self._attachment.enter_async_context(opening)

    async def _create_and_watch(self) -> None:
        try:
            await create(self._calls, self._manifest)
            changes = watch(self._calls, self._namespace, field_selector=f"metadata.name={self._name}")
            async with aclosing(changes):
                async for kind, pod in changes:
                    if kind == "DELETED":
                        raise InfrastructureError(f"pod {self._name} was deleted")
                    if is_running(pod):
                        return
                    self.wait = why_waiting(pod)
        except ConnectionError as error:
            self.wait = str(error)
            raise
        raise ConnectionError(self.wait)
