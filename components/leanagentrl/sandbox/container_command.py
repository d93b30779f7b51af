"""The arguments that make a container: everything that it may use is listed here."""

import resource
import shlex

from leanagentrl.manifests.sandbox import NO_GPUS
from leanagentrl.sandbox.base import (
    SUPERVISOR_ARGUMENTS,
    SUPERVISOR_VARIABLE,
    blank_folders,
    supervisor_script,
)
from leanagentrl.sandbox.child import PREAMBLE
from leanagentrl.sandbox.container_images import Image
from leanagentrl.spec.base import size_bytes
from leanagentrl.spec.needs import Needs
from leanagentrl.spec.sandbox import Sandbox

LABEL = "io.leanagentrl.sandbox"

# What a sandbox pod has: enough to install packages and change user.
_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
# Either engine would pass on the machine's own, passwords and all.
_PROXIES = [
    spelt
    for kind in ("http", "https", "ftp", "all", "no")
    for spelt in (f"{kind}_proxy", f"{kind.upper()}_PROXY")
]
# The kernel's cap counts threads too. The supervisor holds the one on processes.
_THREADS_EACH = 16
# Within our own, since podman's defaults are above what a confined host lets it set.
_RLIMITS = {"nofile": (resource.RLIMIT_NOFILE, 2**20), "nproc": (resource.RLIMIT_NPROC, 2**15)}


def create_arguments(image: Image, limits: Sandbox, needs: Needs) -> list[str]:
    memory = size_bytes(limits.memory)
    variables = dict.fromkeys(_PROXIES, "") | NO_GPUS | {SUPERVISOR_VARIABLE: _script(image, needs)}
    return [
        *("--interactive", f"--label={LABEL}", "--pull=never", "--log-driver=none", "--no-healthcheck"),
        *("--network=none", "--hostname=sandbox", "--ipc=private", "--init=false", "--stop-signal=KILL"),
        *(
            f"--memory={memory}",
            f"--memory-swap={memory}",
            f"--pids-limit={_THREADS_EACH * limits.processes}",
        ),
        *(f"--ulimit={name}={_within_ours(*limit)}" for name, limit in _RLIMITS.items()),
        *("--user=0:0", "--security-opt=no-new-privileges", "--cap-drop=ALL"),
        *(f"--cap-add={capability}" for capability in _CAPABILITIES),
        *(f"--env={name}={value}" for name, value in variables.items()),
        *("--entrypoint=bash", image.id, *SUPERVISOR_ARGUMENTS),
    ]


def _within_ours(kind: int, wanted: int) -> int:
    _, ours = resource.getrlimit(kind)
    return wanted if ours == resource.RLIM_INFINITY else min(wanted, ours)


def _script(image: Image, needs: Needs) -> str:
    folders = shlex.join(blank_folders(needs))
    lines = [
        f"{PREAMBLE}; unset {' '.join(_PROXIES)}; {image.start.variables(needs)}",
        f"rm -rf {folders}; mkdir -p -m 777 {folders}",
        r"printf '127.0.0.1 localhost sandbox\n::1 localhost\n' >/etc/hosts",  # podman copies the machine's.
        "_confine() { ulimit -c 0; echo 1000 >/proc/self/oom_score_adj; }",  # The supervisor is killed last.
    ]
    return supervisor_script("\n".join(lines))
