"""A branch on the Hub can move, so a run keeps the commit at which it first found each model."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from leanagentrl.durable import write_whole
from leanagentrl.errors import InputError
from leanagentrl.run.directory import checkpoints
from leanagentrl.spec.base import COMMIT_PATTERN
from leanagentrl.spec.sources import Model

PINS = "models.json"

Pins = Mapping[str, str]
"""Commits, by `pin_name`."""


def pin_name(model: Model) -> str:
    return f"{model.name}@{model.revision or 'main'}"


def read_pins(run: Path, policy: Model) -> Pins:
    if (run / PINS).exists():
        try:
            return msgspec.json.decode((run / PINS).read_bytes(), type=dict[str, str])
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"{run / PINS} is damaged: {error}") from None
    # A run of an earlier release has no such file, but its checkpoint may say which folder it read.
    with suppress(OSError, ValueError, LookupError):
        origin = msgspec.json.decode((checkpoints(run)[-1] / "origin.json").read_bytes())
        return _pins_of({policy: Path(origin["model"])})
    return {}


def keep_pins(run: Path, policy: Model, folders: Mapping[Model, Path]) -> None:
    if pins := {**read_pins(run, policy), **_pins_of(folders)}:
        run.mkdir(parents=True, exist_ok=True)
        write_whole(run / PINS, msgspec.json.encode(pins))


def _pins_of(folders: Mapping[Model, Path]) -> Pins:
    """A snapshot's folder is named after its commit."""
    named = {pin_name(model): folder.name for model, folder in folders.items()}
    return {name: commit for name, commit in named.items() if re.match(COMMIT_PATTERN, commit)}
