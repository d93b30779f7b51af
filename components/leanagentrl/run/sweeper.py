"""A process that outlives a local run by a moment, to remove what a kill has left: processes and files.

It is run by its path with the standard library alone, and so starts at once."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SWEEP_SECONDS = 10
# A socket's path has at most 107 bytes, and Ray's are about 80 longer than the folder's parent.
_LONGEST_PARENT = 24


@contextmanager
def swept_folder(variable: str) -> Iterator[Path]:
    """A private folder, which `variable` names to every process that we start from now on.

    When we leave, or die, it is removed, and those processes are killed. One that has started a session
    of its own is spared, since it may have cleaning up to do."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_PARENT
    folder = tempfile.mkdtemp(prefix="larl-", dir=None if short else "/tmp")
    command = [sys.executable, "-I", "-S", __file__, variable, folder, str(os.getsid(0))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        # Without the second, a process that changes its title writes over the record of its variables.
        os.environ.update({variable: folder, "SPT_NOENV": "1"})
        try:
            yield Path(folder)
        finally:
            del os.environ[variable]


def _kill_marked(mark: bytes, session: int) -> bool:
    """Whether there were any."""
    found = False
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            pid = int(process.name)
            if os.getsid(pid) == session and mark in (process / "environ").read_bytes().split(b"\0"):
                os.kill(pid, signal.SIGKILL)
                found = True
    return found


def _sweep(variable: str, folder: str, session: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A scheduler sends it to every process of a job.
    sys.stdin.buffer.read()
    deadline = time.monotonic() + _SWEEP_SECONDS
    while _kill_marked(os.fsencode(f"{variable}={folder}"), int(session)) and time.monotonic() < deadline:
        time.sleep(0.05)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _sweep(*sys.argv[1:])
