"""A finished group on disk: NAME.json for evidence and rewards, NAME.safetensors for tokens."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from safetensors import safe_open
from safetensors.numpy import save_file

from leanagentrl.durable import write_whole
from leanagentrl.episode.records import Ending, Episode
from leanagentrl.episode.stopwatch import Part
from leanagentrl.episode.trace import ARRAYS, CONTEXT, Trace, common_start
from leanagentrl.episode.verdicts import GroupVerdict


class GroupRecord(Struct, frozen=True):
    task: str
    started: float
    ended: float
    """Seconds since the epoch."""
    versions: list[int]
    """The weight versions that sampled its tokens, in order."""
    episodes: list[Episode]
    verdict: GroupVerdict
    advantages: list[list[float]]
    """For each episode, one for each step."""
    instruction: str = ""
    workflow: dict[str, Any] | None = None
    rewards: dict[str, Any] | None = None
    """With these, the verdict can be reached again. The user's Lean is here as `source`."""
    game: dict[str, Any] | None = None
    """The task's game, if it is one. The user's Python is here as `source`."""


class Branch(Struct, frozen=True):
    """The outline of one of `Trace.branches()`."""

    shared: int
    """Tokens that it begins with in common with the branch before it in the group."""
    reads: dict[int, int]
    """For each step that is trained in it, the tokens that come before that step's last."""


class Sample(Struct, frozen=True):
    """A reference to one journalled episode, with what it takes to plan a batch."""

    path: Path
    index: int
    length: int
    """The tokens of its tree, each counted once."""
    sampled_tokens: int
    advantages: list[float]
    branches: list[Branch] = []

    @property
    def has_signal(self) -> bool:
        return any(self.advantages)

    def trace(self) -> Trace:
        with safe_open(self.path, "numpy") as file:
            stored = set(file.keys())
            keys = (f"{self.index}/{name}" for name in ARRAYS)
            straight = np.zeros(self.length, np.int32)
            arrays: list[Any] = [file.get_tensor(key) if key in stored else straight for key in keys]
        return Trace(*arrays)


class GroupSummary(Struct, frozen=True):
    """What the coordinator sees of a group. It holds no tokens and no text of the episodes."""

    versions: list[int]
    samples: list[Sample]
    verdict: GroupVerdict
    endings: list[Ending]
    retried_episodes: int
    judging: dict[str, int] = {}
    """What its plans and its judge add to the run's counters."""
    seconds: dict[Part, float] = {}
    """What its mean episode waited for."""
    worker_cpu: float = 0
    """The share of a core that its worker's event loop used meanwhile."""

    @property
    def has_signal(self) -> bool:
        return any(sample.has_signal for sample in self.samples)


def write_group(path: Path, record: GroupRecord, traces: Sequence[Trace]) -> list[Sample]:
    """The record appears last and at once. It outlives a power cut, since a restart may keep its verdict."""
    samples = write_tokens(path.with_suffix(".safetensors"), traces, record.advantages)
    write_whole(path, msgspec.json.encode(record))
    return samples


def write_tokens(path: Path, traces: Sequence[Trace], advantages: Sequence[list[float]]) -> list[Sample]:
    arrays = {
        f"{index}/{name}": getattr(trace, name)
        for index, trace in enumerate(traces)
        for name in ARRAYS
        if name != "gaps" or trace.gaps.any()  # Most episodes have one branch.
    }
    save_file(arrays, path)
    return [
        Sample(path, index, len(trace), int(trace.sampled.sum()), advantages[index], branches)
        for index, (trace, branches) in enumerate(zip(traces, _outlines(traces), strict=True))
    ]


def read_group(path: Path) -> GroupRecord:
    return msgspec.json.decode(path.read_bytes(), type=GroupRecord)


def _outlines(traces: Sequence[Trace]) -> Iterator[list[Branch]]:
    before = np.zeros(0, np.int32)
    for trace in traces:
        outline = []
        for branch in trace.branches():
            ends = np.flatnonzero(branch.sampled & (np.diff(branch.steps, append=CONTEXT) != 0))
            reads = dict(zip(branch.steps[ends].tolist(), ends.tolist(), strict=True))
            outline.append(Branch(common_start(before, branch.tokens), reads))
            before = branch.tokens
        yield outline
