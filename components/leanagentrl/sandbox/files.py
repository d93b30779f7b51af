"""Files held in memory between two sandboxes. An archive from a sandbox is the agent's work, and hostile."""

import io
import posixpath
import re
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from leanagentrl.sandbox.base import SandboxRuinedError


class TooLargeError(Exception):
    """What was asked of a sandbox is over the given size."""


@dataclass(frozen=True)
class File:
    content: bytes | Path
    executable: bool = False


@dataclass(frozen=True)
class Folder:
    pass


@dataclass(frozen=True)
class Link:
    target: str


Entry = File | Folder | Link


@dataclass(frozen=True)
class Stamp:
    """That of a path's `inode` moves with any change, and that of its `content` with a write."""

    path: str
    of: str
    value: str


def stamps_in(listing: bytes) -> Iterator[Stamp]:
    for inode, content, path in re.findall(r"(?m)^(.*?)\|(.*?)\|(.*)$", listing.decode(errors="replace")):
        yield from (Stamp(path, "inode", inode), Stamp(path, "content", content))


def unpack(archive: bytes, paths: Sequence[str], max_bytes: int) -> dict[str, Entry]:
    """What the archive has at or under the absolute `paths`. Writing it can touch nothing else."""
    roots = [PurePosixPath(posixpath.normpath(path).lstrip("/")) for path in paths]
    entries: dict[PurePosixPath, Entry] = {}
    room = max_bytes
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            for member in tar:
                name = PurePosixPath(member.name)
                if not _is_under(name, roots) or "\0" in member.name + member.linkname:
                    continue
                if member.isdir():
                    entries[name] = Folder()
                elif member.issym() and _stays_under(name, member.linkname, roots):
                    entries[name] = Link(member.linkname)
                elif member.islnk() and isinstance(same := entries.get(PurePosixPath(member.linkname)), File):
                    assert isinstance(same.content, bytes)
                    entries[name], room = same, room - len(same.content)
                elif member.isreg() and (room := room - max(member.size, 0)) >= 0:
                    content = tar.extractfile(member)
                    assert content
                    entries[name] = File(content.read(), bool(member.mode & 0o100))
                if room < 0:
                    raise TooLargeError(f"{', '.join(paths)} hold over {max_bytes:,} bytes")
    except (tarfile.TarError, ValueError, OverflowError, RecursionError) as error:
        raise SandboxRuinedError(f"the sandbox has no tar that works: {error}") from None
    return {
        str(name): entry
        for name, entry in entries.items()
        if all(isinstance(entries.get(parent, Folder()), Folder) for parent in name.parents)
    }


def _is_under(name: PurePosixPath, roots: Sequence[PurePosixPath]) -> bool:
    return not name.is_absolute() and ".." not in name.parts and any(map(name.is_relative_to, roots))


def _stays_under(link: PurePosixPath, target: str, roots: Sequence[PurePosixPath]) -> bool:
    """A `..` after a name could climb out of wherever another link had led."""
    if ".." in target.split("/") and posixpath.normpath(target) != target.rstrip("/"):
        return False
    end = posixpath.normpath(posixpath.join("/", link.parent, target))
    return bool(target) and _is_under(PurePosixPath(end.lstrip("/")), roots)
