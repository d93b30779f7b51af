"""Writing files that must outlive a crash of the process or of its machine."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, and never a part of either."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    sync(partial)
    partial.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    """Waits until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
