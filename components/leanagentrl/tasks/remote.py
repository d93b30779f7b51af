"""Tasks from git and from the Hugging Face Hub, fetched once into the cache."""

import hashlib
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.spec.sources import GitTasks, HubTasks
from leanagentrl.tasks.cache import cached, check_links
from leanagentrl.tasks.git import check_out
from leanagentrl.tasks.rows import ROW_SUFFIXES


def git_paths(source: GitTasks, cache: Path) -> list[Path]:
    root = _fetched(cache, source.url, source.commit, partial(_check_out, source), source.path)
    return [_inside(root, source.path)]


def hub_paths(source: HubTasks, cache: Path) -> list[Path]:
    """Of a data set that has other splits or files, only those that are named are downloaded."""
    path, patterns = PurePosixPath(source.path), []
    if split := source.split:
        stems = (split, f"{split}-*-of-*", f"{split}/*")
        names = [f"{data}{stem}{end}" for data in ("", "data/") for stem in stems for end in ROW_SUFFIXES]
        patterns = [str(path / name) for name in names]
    elif path.suffix in (".zip", *ROW_SUFFIXES):
        patterns = [str(path)]
    fetch = partial(_download, source.name, source.commit, patterns or None)
    root = _fetched(cache, source.name, source.commit, fetch, "".join(patterns))
    if not split:
        return [_inside(root, source.path)]
    files = sorted({file for name in names for file in _inside(root, source.path).glob(name)})
    if not files:
        raise InputError(
            f"split: {source.name} has no {split} split in Parquet or JSON Lines; check the name"
        )
    return [file for file in files if file.suffix == files[0].suffix]  # It may be there in both formats.


def _fetched(cache: Path, origin: str, commit: str, fetch: Callable[[Path], None], part: str = "") -> Path:
    """A commit never changes, so a restart needs no network and meets the same tasks."""

    def make(folder: Path) -> None:
        folder.mkdir()
        fetch(folder)
        check_links(folder, origin)

    return cached(cache / f"{commit}-{hashlib.sha256((origin + part).encode()).hexdigest()[:8]}", make)


def _inside(root: Path, path: str) -> Path:
    found = (root / path).resolve()
    if not found.is_relative_to(root.resolve()) or not found.exists():
        raise InputError(f"path: the repository has no folder or file {path}")
    return found


def _check_out(source: GitTasks, folder: Path) -> None:
    """With the files under its path that are in Git LFS."""
    from leanagentrl.tasks.lfs import download, is_pointer, lfs_server  # It loads dulwich.

    check_out(source.url, source.commit, folder)
    server, wanted = lfs_server(source.url, folder), _inside(folder, source.path)
    for file in [wanted, *wanted.rglob("*")]:
        if file.is_file() and not file.is_symlink() and is_pointer(file):
            download(server, file, whole := folder.with_name("download"))
            shutil.copymode(file, whole)
            whole.replace(file)


def _download(name: str, commit: str, patterns: list[str] | None, folder: Path) -> None:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError, RevisionNotFoundError

    try:
        snapshot_download(
            name, repo_type="dataset", revision=commit, local_dir=folder, allow_patterns=patterns
        )
    except (HFValidationError, RepositoryNotFoundError, RevisionNotFoundError):
        raise InputError(
            f"the Hub gives us no data set {name} at {commit}; check both, and set HF_TOKEN if it is private"
        ) from None
    except Exception as error:  # The Hub's client passes on whatever its transports raise.
        raise InfrastructureError(f"{name} could not be downloaded: {error}") from None
