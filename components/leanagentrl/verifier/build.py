"""Compiles the Lean core into the user's cache. `python -m leanagentrl.verifier.build` prints its path."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from leanagentrl.errors import InfrastructureError
from leanagentrl.toolchain import cache_dir, lean_bin
from leanagentrl.verifier.custom import CUSTOM_FILE, CustomLean

SOURCES = Path(__file__).with_name("lean")

_SOURCE_PATTERNS = ("lakefile.toml", "lean-toolchain", "Main.lean", CUSTOM_FILE, "Verifier/**/*.lean")
_BUILD_SECONDS = 1800


class LakeError(InfrastructureError):
    """Its message has all that lake printed."""


def is_built(custom: CustomLean | None = None) -> bool:
    return _target(custom).exists()


def executable(custom: CustomLean | None = None) -> Path:
    """The compiled verifier. Its folder holds all that it needs but the C library, and may be moved."""
    target = _target(custom)
    if target.exists():
        return target
    toolchain = lean_bin()
    folder = target.parent
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock", timeout=_BUILD_SECONDS):
            if not target.exists():
                _build(toolchain, folder, custom)
    except LakeError as error:
        raise (custom and custom.blame(str(error))) or error from None
    except (OSError, Timeout, subprocess.TimeoutExpired) as error:
        raise InfrastructureError(f"cannot build the Lean verifier in {folder}: {error}") from error
    return target


def write_project(project: Path, custom: CustomLean | None) -> None:
    """Copies the sources, with the user's own Lean in its place."""
    for name, content in _sources(custom).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(content)


def lake(toolchain: Path, project: Path, *arguments: str) -> str:
    """Runs `lake` in a copy of the sources, and returns what it printed."""
    # conda-forge's Lean compiles with the C compiler that is installed beside it.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LEAN_")}
    environment["PATH"] = f"{toolchain}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    result = subprocess.run(
        [toolchain / "lake", *arguments],
        cwd=project,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=_BUILD_SECONDS,
    )
    if result.returncode != 0:
        raise LakeError(f"lake {' '.join(arguments)} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


@functools.cache
def _sources(custom: CustomLean | None) -> dict[Path, bytes]:
    files = sorted(file for pattern in _SOURCE_PATTERNS for file in SOURCES.glob(pattern))
    ours = {file.relative_to(SOURCES): file.read_bytes() for file in files}
    return ours | ({Path(CUSTOM_FILE): custom.source.encode()} if custom else {})


def _target(custom: CustomLean | None) -> Path:
    digest = hashlib.sha256(repr(_sources(custom)).encode()).hexdigest()[:16]
    return cache_dir() / "verifier" / digest / "repl"


def _build(toolchain: Path, folder: Path, custom: CustomLean | None) -> None:
    print(f"Compiling the Lean verifier into {folder}. It takes a minute, once.", file=sys.stderr, flush=True)
    for abandoned in folder.parent.glob(f"{folder.name}-*"):  # By a build that was killed.
        shutil.rmtree(abandoned, ignore_errors=True)
    with TemporaryDirectory(dir=folder.parent, prefix=f"{folder.name}-") as scratch:
        project, finished = Path(scratch, "project"), Path(scratch, "finished")
        write_project(project, custom)
        lake(toolchain, project, "build", "Custom")  # First, so that a user soon sees a mistake.
        lake(toolchain, project, "build", "repl")
        built = project / ".lake" / "build" / "bin" / "repl"
        finished.mkdir()
        for file in [built, *_toolchain_libraries(built, toolchain)]:
            shutil.copy(file, finished)
        shutil.rmtree(folder, ignore_errors=True)
        finished.rename(folder)


def _toolchain_libraries(program: Path, toolchain: Path) -> list[Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, timeout=_BUILD_SECONDS).stdout
    prefix = (toolchain / "lean").resolve().parents[1]
    libraries = map(Path, re.findall(r"=> (/.*) \(0x", listing))
    return [library for library in libraries if library.resolve().is_relative_to(prefix)]


if __name__ == "__main__":
    try:
        print(executable())
    except InfrastructureError as error:
        sys.exit(str(error))
