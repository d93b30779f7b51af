"""A model in a git repository. Its folder in the cache gets each file whole, and never a pointer to one."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.spec.sources import Model
from leanagentrl.tasks.cache import cached, check_links
from leanagentrl.tasks.git import check_out
from leanagentrl.tasks.lfs import download, is_pointer, lfs_server
from leanagentrl.toolchain import cache_dir

_OTHER_JOB_SECONDS = 6 * 3600

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GitModel:
    model: Model
    field: str

    @property
    def folder(self) -> Path:
        """Named after its commit, as a snapshot of the Hub is."""
        repository = hashlib.sha256(self.model.name.encode()).hexdigest()[:16]
        return cache_dir() / "models" / repository / str(self.model.revision)

    def fetch(self, patterns: Sequence[str]) -> Path:
        """The files at the repository's root that match. A commit never changes, so none is fetched twice."""
        try:
            with FileLock(self.folder.with_suffix(".lock"), timeout=_OTHER_JOB_SECONDS):
                for unfinished in self.folder.glob("fetch-*/"):  # A killed download can leave gigabytes.
                    shutil.rmtree(unfinished)
                tree = cached(self.folder.with_suffix(".tree"), self._check_out)
                for file in sorted(file for each in patterns for file in tree.glob(each) if file.is_file()):
                    cached(self.folder / file.name, partial(self._resolve, file))
        except InputError as error:
            raise InputError(f"{self.field}: {error}") from None
        except (InfrastructureError, OSError) as error:
            raise InfrastructureError(f"{self.field}: {error}") from None
        return self.folder

    def _check_out(self, tree: Path) -> None:
        tree.mkdir()
        check_out(self.model.name, str(self.model.revision), tree)
        check_links(tree, self.model.name)
        if not (tree / "config.json").is_file():
            raise InputError(f"{self.model.name} has no config.json at its root, so it is not a model")

    def _resolve(self, file: Path, target: Path) -> None:
        if is_pointer(file):
            log.info("Downloading %s of %s", file.name, self.model.name)
            download(lfs_server(self.model.name, file.parent), file, target)
        else:
            shutil.copyfile(file, target)
