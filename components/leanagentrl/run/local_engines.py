"""The policy's replicas and the judge's as child processes, for a run on one machine."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from leanagentrl.errors import InputError, RunError
from leanagentrl.manifests.engines import Engine, EngineRole, engines
from leanagentrl.manifests.names import SECRET_VARIABLE
from leanagentrl.spec.job import JobSpec

HOST = "127.0.0.1"
_STOP_SECONDS = 10
_PR_SET_PDEATHSIG = 1


def check_engines(spec: JobSpec) -> None:
    for engine in engines(spec):
        if engine.settings.uses_vllm and not shutil.which("vllm"):
            raise InputError(
                f"{engine.field}.engine: vllm is not on PATH; install it, or set engine to embedded"
            )


@dataclass(frozen=True)
class _Replica:
    role: EngineRole
    port: int
    log: Path
    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def spawn(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        prctl = ctypes.CDLL(None).prctl
        with self.log.open("ab") as output:
            process = subprocess.Popen(
                command,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
            )
        self.processes.append(process)


class LocalEngines:
    def __init__(self, secret: str, logs: Path, private: Path) -> None:
        """No other user may enter the folder `private`."""
        self._secret = secret
        self._logs = logs
        self._private = private
        self._replicas: list[_Replica] = []

    def start(self, engine: Engine, model: Path, environment: Mapping[str, str]) -> None:
        """Starts one more replica. It ends with this process, however that ends."""
        index = len(self.urls(engine.role))
        name = f"{engine.role}-{index}"
        replica = _Replica(engine.role, self._free_port(), self._logs / f"{name}.log")
        self._replicas.append(replica)
        self._logs.mkdir(parents=True, exist_ok=True)
        command = engine.command(sys.executable, str(model), HOST, replica.port)
        # Replicas with one seed would give a group's episodes the same replies.
        command.append(f"--seed={engine.spec.seed + index}")
        if engine.settings.uses_vllm:
            # Every user of the machine can reach a port, so vLLM has none, and the guard takes its place.
            way_in = self._private / name
            command.append(f"--uds={way_in}")
            guard = [sys.executable, "-m", "leanagentrl.inference.guard", f"--socket={way_in}"]
            guard += [f"--engine=http://{HOST}", f"--host={HOST}", f"--port={replica.port}"]
            replica.spawn(guard, {SECRET_VARIABLE: self._secret})
        confined = {"VLLM_HOST_IP": HOST, "VLLM_RPC_BASE_PATH": str(self._private)}
        own = {**engine.environment, **confined, engine.secret_variable: self._secret}
        replica.spawn(command, {**own, **environment})

    def urls(self, role: EngineRole) -> list[str]:
        return [f"http://{HOST}:{each.port}" for each in self._replicas if each.role == role]

    async def inference_urls(self) -> list[str]:
        """Raises RunError once a replica of either role has ended."""
        for each in self._replicas:
            if ends := [status for process in each.processes if (status := process.poll()) is not None]:
                raise RunError(f"one of the {each.role} replicas ended with status {ends[0]}; see {each.log}")
        return self.urls("inference")

    def close(self) -> None:
        processes = [process for each in self._replicas for process in each.processes]
        for process in processes:
            process.terminate()
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _free_port(self) -> int:
        """A replica that is still starting has not bound its own yet."""
        while True:
            with socket.create_server((HOST, 0)) as reserved:
                port: int = reserved.getsockname()[1]
            if all(each.port != port for each in self._replicas):
                return port
