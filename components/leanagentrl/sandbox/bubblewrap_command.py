"""The command line that makes a sandbox on this machine: everything that it may see is listed here."""

import functools
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from leanagentrl import toolchain
from leanagentrl.sandbox.base import DEFAULT_WORKDIR, REWARD_FOLDER, TESTS_FOLDER
from leanagentrl.sandbox.seccomp import supervisor_filter
from leanagentrl.spec.base import size_bytes
from leanagentrl.spec.sandbox import Sandbox

VARIABLES = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "TERM": "dumb",
}
SUPERVISOR = "/etc/larl-supervisor"

_HOST_PATHS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_EMPTY_FOLDERS = ("/tmp", "/var/tmp", "/root", DEFAULT_WORKDIR, TESTS_FOLDER, REWARD_FOLDER)
_MADE_UP_FILES = {
    "/etc/passwd": b"root:x:0:0:root:/root:/bin/bash\n",
    "/etc/group": b"root:x:0:\n",
    "/etc/hosts": b"127.0.0.1 localhost sandbox\n::1 localhost\n",
}
_SHARED_MEMORY_BYTES = 2**26
_NOBODY = 65534


@contextmanager
def bash_in_a_sandbox(limits: Sandbox, info: int) -> Iterator[tuple[list[str], list[int]]]:
    """A command, and the descriptors to pass it. It writes the process id of bash to `info`, in JSON."""
    disk = size_bytes(limits.disk)
    command = [*_launcher(), "--info-fd", str(info), "--die-with-parent", "--new-session", "--as-pid-1"]
    command += ["--unshare-all", "--unshare-user", "--disable-userns", "--hostname", "sandbox"]
    command += ["--setenv", "LANG", "C.UTF-8"]  # Not in VARIABLES, or each launcher would load the locale.
    command += ["--uid", "0", "--gid", "0", "--cap-drop", "ALL"]
    command += ["--size", str(disk), "--tmpfs", "/", "--tmpfs", "/etc", "--proc", "/proc", "--dev", "/dev"]
    command += ["--size", str(min(disk, _SHARED_MEMORY_BYTES)), "--tmpfs", "/dev/shm"]
    # Mounted even where the host has a link, because the agent could replace a link.
    for path in _HOST_PATHS:
        command += ["--ro-bind-try", path, path]
    for folder in _EMPTY_FOLDERS:
        command += ["--dir", folder]
    with ExitStack() as stack:
        # The kernel lets the agent neither trace a process whose program is unreadable nor open its pipes.
        bash = stack.enter_context(
            Path(shutil.which("bash", path=VARIABLES["PATH"]) or "/bin/bash").open("rb")
        )
        command += ["--perms", "0111", "--file", str(bash.fileno()), SUPERVISOR]
        descriptors = [info, bash.fileno()]

        def passed(content: bytes) -> str:
            descriptors.append(stack.enter_context(memory_file()))
            os.pwrite(descriptors[-1], content, 0)
            return str(descriptors[-1])

        for path, content in _MADE_UP_FILES.items():
            command += ["--perms", "0644", "--file", passed(content), path]
        command += ["--seccomp", passed(supervisor_filter())]
        command += ["--remount-ro", "/etc", "--remount-ro", "/dev", "--chdir", DEFAULT_WORKDIR, SUPERVISOR]
        yield command, descriptors


@contextmanager
def memory_file() -> Iterator[int]:
    descriptor = os.memfd_create("sandbox")
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@functools.cache
def _launcher() -> list[str]:
    # A signal that this process ignores or blocks would stay so in the sandbox.
    launcher = ["env", "--default-signal"]
    if os.getuid() == 0:  # The kernel's process cap spares root, even in a user namespace.
        launcher += ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
    return [*launcher, str(toolchain.bubblewrap())]
