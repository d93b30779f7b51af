"""Finds a job's models in a folder, in git or on the Hugging Face Hub."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import (
    FileMetadataError,
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
    RevisionNotFoundError,
)
from huggingface_hub.utils.tqdm import disable_progress_bars

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.manifests.engines import EngineRole, engines
from leanagentrl.run.git_model import GitModel
from leanagentrl.run.model_pins import PINS, Pins, pin_name
from leanagentrl.spec.git import is_git_url
from leanagentrl.spec.job import JobSpec
from leanagentrl.spec.sources import Model
from leanagentrl.tasks.lfs import is_pointer

# A model's own code runs only in an engine whose `vllmArgs` trust it.
_DESCRIPTION_FILES = ["*.json", "*.jinja", "*.txt", "*.model", "*.py"]
_WEIGHTS = ["*.safetensors"]
# Repositories often hold the same weights again in other formats, in folders of their own.
_SUBFOLDERS = "*/*"
_FIELDS = {"inference": "spec.model.name", "judge": "spec.judge.pool.model"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelFiles:
    model: Model
    field: str
    """Where the manifest names it."""
    base: Path
    pin: str | None = None
    """The commit at which the run first found it."""

    def check(self) -> None:
        """Fetches one small file at most, or what a git repository keeps outside LFS."""
        name, revision = self.model.name, self._revision
        if git := self._git:
            git.fetch(["config.json"])
            return
        if folder := self._local_folder:
            if not (folder / "config.json").is_file():
                raise InputError(f"{self.field}: {folder} has no config.json, so it is not a model folder")
            files = (file for each in (*_WEIGHTS, *_DESCRIPTION_FILES) for file in folder.glob(each))
            if pointer := next(filter(is_pointer, filter(Path.is_file, files)), None):
                raise InputError(
                    f"{self.field}: {pointer} is only a Git LFS pointer; run `git lfs pull` there"
                )
            return
        if name.startswith(("git@", "ssh://", "git://")):
            raise InputError(f"{self.field}: give a git repository by its https:// URL")
        try:
            if not isinstance(try_to_load_from_cache(name, "config.json", revision=revision), str):
                hf_hub_download(name, "config.json", revision=revision)
        except GatedRepoError:
            raise InputError(f"{self.field}: {name} is gated; accept its terms and set HF_TOKEN") from None
        except RevisionNotFoundError:
            if self.pin:
                raise InputError(
                    f"{self.field}: {name} no longer has commit {self.pin}, which the run began with; "
                    f"start a new run, or give another commit in the run's {PINS}"
                ) from None
            section = self.field.rpartition(".")[0]
            raise InputError(f"{section}.revision: {name} has no revision {revision}") from None
        except (HFValidationError, HfHubHTTPError, LocalEntryNotFoundError) as error:
            reason = re.split(r"[.:]? \(|\n", str(error.__cause__ or error).strip())[0]
            if _may_pass(error):  # So a cluster tries the job again.
                raise InfrastructureError(
                    f"{self.field}: {name} is no folder, and the Hugging Face Hub does not answer "
                    f"({reason:.120})"
                ) from None
            raise InputError(
                f"{self.field}: {name} is neither a folder nor a model that the Hugging Face Hub gives "
                f"us ({reason:.120}); check the spelling, and set HF_TOKEN for a private model"
            ) from None

    def fetch_description(self) -> Path:
        """The model's folder, with its configuration and tokenizer but perhaps not yet its weights."""
        if git := self._git:
            return git.fetch(_DESCRIPTION_FILES)
        with disable_progress_bars():
            return self._local_folder or _download(self.model.name, self._revision, _DESCRIPTION_FILES)

    def fetch_weights(self, folder: Path) -> None:
        if git := self._git:
            git.fetch(_WEIGHTS)
        elif not self._local_folder and not (folder / "model.safetensors").exists():
            log.info("Fetching the weights of %s", self.model.name)
            # A snapshot's folder is named after its commit.
            _download(self.model.name, folder.name, _WEIGHTS)
        if not any(folder.glob("*.safetensors")):
            raise InputError(f"{self.field}: {self.model.name} has no weights in the safetensors format")

    @property
    def _revision(self) -> str | None:
        return self.pin or self.model.revision

    @property
    def _git(self) -> GitModel | None:
        return GitModel(self.model, self.field) if is_git_url(self.model.name) else None

    @property
    def _local_folder(self) -> Path | None:
        folder = self.base / Path(self.model.name).expanduser()
        return folder.resolve() if folder.is_dir() else None


def model_files(spec: JobSpec, base: Path, pins: Pins | None = None) -> dict[EngineRole, ModelFiles]:
    return {
        each.role: ModelFiles(each.model, _FIELDS[each.role], base, (pins or {}).get(pin_name(each.model)))
        for each in engines(spec)
    }


def check_models(spec: JobSpec, base: Path, pins: Pins | None = None) -> None:
    for files in model_files(spec, base, pins).values():
        files.check()


def _may_pass(error: Exception) -> bool:
    from leanagentrl.inference.api import status_may_pass  # It loads aiohttp.

    cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) else error
    if isinstance(cause, HfHubHTTPError):
        return status_may_pass(cause.response.status_code)
    return not isinstance(cause, HFValidationError | OfflineModeIsEnabled | FileMetadataError | None)


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download  # It loads the whole of the Hub's API.

    try:
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns=_SUBFOLDERS)
        )
    except Exception as error:  # The Hub's client passes on whatever its transports raise.
        raise InfrastructureError(f"{name} could not be downloaded: {error}") from None
