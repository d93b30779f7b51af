"""On a cluster the coordinator compiles a job's Lean, and hands it to the verifier pods on the volume."""

from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from leanagentrl.durable import write_whole
from leanagentrl.spec.method import LeanFile
from leanagentrl.verifier import build
from leanagentrl.verifier.custom import CustomLean, read_custom

# The coordinator may have to wait for a node, and then install Lean.
_WAIT_SECONDS = 4 * 3600


def hand_over(lean: LeanFile | None, base: Path, copy: Path) -> CustomLean | None:
    """The copy appears once it has compiled. It never changes, so all pods and restarts pay alike."""
    if copy.exists():
        return _read(copy)
    if custom := read_custom(lean, base):
        build.executable(custom)
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_whole(copy, custom.source.encode())
    return custom


@retry(
    retry=retry_if_exception_type(FileNotFoundError),
    wait=wait_fixed(1),
    stop=stop_after_delay(_WAIT_SECONDS),
    reraise=True,
)
def receive(copy: Path) -> CustomLean:
    return _read(copy)


def _read(copy: Path) -> CustomLean:
    return CustomLean(str(copy), copy.read_bytes().decode())
