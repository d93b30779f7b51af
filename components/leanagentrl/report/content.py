"""What a page shows, whether it comes from a run or from scored files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from msgspec import Struct

from leanagentrl.episode.records import Episode
from leanagentrl.episode.verdicts import Verdict

NO_STEP = "no step of its own"
NOT_EARNED = "held, but no unflagged step brought it about"
OWN_FACT = "a fact of its own plan did not hold"
UNKNOWN = "β unknown"
REFUSED = "quote refused"
NO_MOVE = "no move in the reply"
ILLEGAL = "illegal move"
NOT_VALID = "legal, but not oracle-valid"

Line = tuple[str, list[tuple[int, float]]]
"""A name, and its value at each update that has one."""


class Chart(Struct, frozen=True):
    title: str
    caption: str
    unit: Literal["share", "number"]
    series: list[Line]
    bands: dict[str, list[tuple[int, float, float]]] = {}
    """For a line of this name, the least and the most at each update."""


class Failure(Struct, frozen=True, order=True):
    """One reason for a β of -1."""

    stage: str
    reason: str


class Transcript(Struct, frozen=True):
    """An episode step by step."""

    episode: Episode
    verdict: Verdict
    instruction: str = ""
    advantages: list[float] | None = None
    gate_open: bool | None = None
    ending_known: bool = True
    fell_back: bool = False
    checks: dict[str, str] = {}
    """The command of each check of its workflow."""


class Summary(Struct, frozen=True):
    """What is counted and listed of every episode, embedded or not."""

    task: str
    label: str
    alpha: int | None
    has_beta: bool
    failures: list[Failure]
    rules: list[str]
    mishaps: list[str]
    """What went wrong with its plan or its judge, or with its moves."""
    is_game: bool = False

    @classmethod
    def of(cls, task: str, label: str, alpha: int | None, transcript: Transcript) -> Self:
        verdict = transcript.verdict
        rules = sorted({rule for step in verdict.steps for rule in step.rules})
        failures, mishaps = sorted(set(_failures(transcript))), sorted(set(_mishaps(transcript)))
        return cls(task, label, alpha, bool(verdict.betas), failures, rules, mishaps, bool(verdict.game))


@dataclass(frozen=True)
class Entry:
    summary: Summary
    load: Callable[[], Transcript]
    least_bytes: int = 0
    """The transcript is no smaller, so one that cannot fit need not be loaded."""


@dataclass(frozen=True)
class Batch:
    """Episodes that are counted together: an update's, an evaluation's, or the scored files'."""

    title: str
    entries: list[Entry]
    update: int | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    title: str
    facts: dict[str, str]
    batches: list[Batch]
    problems: list[str]
    """What could not be read."""
    reward_charts: list[Chart] = field(default_factory=list)
    training_charts: list[Chart] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    """Of a comparison: a row of headings, and a row for each arm."""
    axis: tuple[str, int] = ("update", 1)
    """What a chart's x counts, and how many of them each of its steps is."""


def path_text(path: Path) -> str:
    """A file's name need not be UTF-8, and a page must be."""
    return bytes(path).decode(errors="replace")


def _failures(transcript: Transcript) -> Iterator[Failure]:
    said = transcript.episode.annotation
    # Each plan names its facts anew, so they are counted together.
    own = {fact.name: OWN_FACT for fact in said.plan.facts} if said and said.plan else {}
    for visit in transcript.verdict.visits:
        if visit.beta == -1:
            reasons = {fact.name: f"{fact.name} did not hold" for fact in visit.facts} | own
            for reason in [reasons.get(name, f"check {name} failed") for name in visit.failed] or [
                NOT_EARNED
            ]:
                yield Failure(visit.stage, reason)
    for stage in transcript.verdict.unvisited:
        if stage.beta == -1:
            yield Failure(stage.stage, NO_STEP)


def _mishaps(transcript: Transcript) -> Iterator[str]:
    episode = transcript.episode
    if not episode.plan and any(step.planning for step in episode.steps):
        yield "no usable plan"
    if episode.plan and episode.annotation and not episode.annotation.plan:
        yield "plan not used"
    for step, paid in zip(episode.steps, transcript.verdict.steps, strict=False):
        if step.turn and not paid.reward:
            yield NO_MOVE if step.turn.move is None else NOT_VALID if step.turn.legal else ILLEGAL
    if transcript.fell_back:
        yield "group fell back to α"
    for visit in transcript.verdict.visits:
        if visit.unknown:
            yield UNKNOWN
        yield from (f"{REFUSED}: {fact.refusal}" for fact in visit.facts if fact.refusal)
