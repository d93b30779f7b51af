"""Lean and bubblewrap: taken from PATH, or else installed from conda-forge into the user's cache."""

import asyncio
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from leanagentrl.errors import InfrastructureError

LEAN_VERSION = "4.33.0"
BUBBLEWRAP_VERSION = "0.11.1"
SCRATCH_VARIABLE = "LARL_SCRATCH"

_CHANNEL = "conda-forge"
_INSTALL_SECONDS = 3600
_VERSION_SECONDS = 30


def cache_dir() -> Path:
    return Path(os.environ.get("LARL_CACHE") or user_cache_path("leanagentrl")).expanduser().absolute()


def scratch_dir() -> str | None:
    """Where temporary files go in a local run, which removes them however it ends."""
    return os.environ.get(SCRATCH_VARIABLE)


def lean_bin() -> Path:
    """The folder that holds the pinned `lean` and `lake`."""
    lean = shutil.which("lean")
    if lean and Path(lean).with_name("lake").exists() and _is_pinned_lean(lean):
        return Path(lean).absolute().parent
    return installed("lean4", LEAN_VERSION) / "bin"


def bubblewrap() -> Path:
    """The `bwrap` executable."""
    if bwrap := shutil.which("bwrap"):
        return Path(bwrap).absolute()
    return installed("bubblewrap", BUBBLEWRAP_VERSION) / "bin" / "bwrap"


def _is_pinned_lean(lean: str) -> bool:
    try:
        answer = subprocess.run([lean, "--version"], capture_output=True, timeout=_VERSION_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return f"version {LEAN_VERSION},".encode() in answer.stdout


def installed(package: str, version: str) -> Path:
    """The prefix that holds a conda-forge package, which is installed there if need be."""
    prefix = cache_dir() / "tools" / f"{package}-{version}"
    # Conda packages record their prefix, so a finished install cannot be renamed into place.
    finished = prefix / ".finished"
    if finished.exists():
        return prefix
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock", timeout=_INSTALL_SECONDS):
            if not finished.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                print(f"Installing {package} {version} into {prefix}", file=sys.stderr, flush=True)
                # The caller's thread may already be running an event loop.
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(asyncio.run, _install(package, version, prefix)).result()
                finished.touch()
    except Timeout as error:
        raise InfrastructureError(f"another process is stuck installing {package} into {prefix}") from error
    except OSError as error:
        raise InfrastructureError(
            f"cannot install {package} into {prefix}: {error}. Set LARL_CACHE to a writable folder."
        ) from error
    return prefix


async def _install(package: str, version: str, prefix: Path) -> None:
    import rattler  # Slow to import, and needed only once on a machine.

    downloads = cache_dir() / "conda"
    try:
        async with asyncio.timeout(_INSTALL_SECONDS):
            records = await rattler.solve(
                [_CHANNEL],
                [f"{package}=={version}"],
                gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)
    except Exception as error:  # rattler's errors share no base class.
        raise InfrastructureError(
            f"cannot install {package} {version} from {_CHANNEL}: {str(error) or 'timed out'}. Check the "
            f"network and the free space in {cache_dir()}, or put {package} {version} on PATH."
        ) from error
