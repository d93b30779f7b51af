"""Runs the outside programs that the tests need, and fetches those that conda-forge has."""

import os
import subprocess
import time
from pathlib import Path

from leanagentrl import toolchain

CLIENT_PACKAGES = {"kubernetes-client": "1.34.3", "kubernetes-helm": "4.2.0"}
NODE_PACKAGES = {"kubernetes-server": "1.34.3", "coredns": "1.8.4"}
KIND_PACKAGES = {"kubernetes-kind": "0.31.0"}
REPOSITORY = Path(__file__).parents[3]


def put_on_path(packages):
    folders = [str(toolchain.installed(name, version) / "bin") for name, version in packages.items()]
    os.environ["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])


class ProgramError(Exception):
    pass


def run(*command, stdin="", seconds=900):
    """The program's standard output."""
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=seconds)
    if result.returncode:
        output = f"{result.stdout[-4000:]}{result.stderr[-4000:]}"
        raise ProgramError(f"{' '.join(words)} exited {result.returncode}:\n{output}")
    return result.stdout


def wait_for(what, check, seconds=60, longest_pause=3):
    """The first true value of `check()`. A long wait asks less often, since each kubectl slows the job."""
    start = time.monotonic()
    while not (value := check()):
        if (waited := time.monotonic() - start) > seconds:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(min(0.25 + waited / 5, longest_pause))
    return value
