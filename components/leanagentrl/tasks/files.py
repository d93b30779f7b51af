"""Reads and checks the files of a task's folder."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from leanagentrl.errors import InputError
from leanagentrl.spec.reading import read_bytes

_MAX_DEPTH = 64


def read_text(path: Path) -> str:
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # As UTF-16 has, which with no byte order mark can pass for UTF-8.
        raise InputError(f"{path}: not UTF-8; save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def limit_depth(folder: Path | str, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise InputError(f"{folder}: nested more than {_MAX_DEPTH} folders deep")


def check_readable(folder: Path) -> None:
    list(_leaves(folder, 0))


def check_copyable(folder: Path) -> None:
    for entry in _leaves(folder, 0):
        if entry.is_symlink():
            link = Path(entry).readlink()
            target = Path(os.path.normpath(Path(entry).parent / link))
            if link.is_absolute() or not target.is_relative_to(os.path.normpath(folder)):
                raise InputError(f"{entry.path}: the link leads out of {folder.name}/; copy its target here")


def folder_digest(folder: Path) -> str:
    """Of what git would keep: names, contents, links and executable bits."""
    digest = hashlib.sha256()
    for entry in _leaves(folder, 0) if folder.is_dir() else ():
        if entry.name == ".DS_Store":
            continue
        if entry.is_symlink():
            content = b"link " + os.fsencode(Path(entry).readlink())
        else:
            with Path(entry).open("rb") as file:
                hashed = hashlib.file_digest(file, "sha256").hexdigest().encode()
            content = b"%o %b" % (entry.stat().st_mode & 0o100, hashed)
        digest.update(b"%b\0%b\0" % (os.fsencode(entry.path.removeprefix(str(folder))), content))
    return digest.hexdigest()


def _leaves(folder: Path | str, depth: int) -> Iterator[os.DirEntry[str]]:
    limit_depth(folder, depth)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from _leaves(entry.path, depth + 1)
        elif entry.is_symlink() or (entry.is_file() and os.access(entry, os.R_OK)):
            yield entry
        else:
            raise InputError(f"{entry.path}: not a readable file, a folder or a link; remove it")
