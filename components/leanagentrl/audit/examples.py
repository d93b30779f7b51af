"""Labelled episodes as the judge's phases take them, once Lean finds that the labels can be right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from leanagentrl.audit.labels import LabelledPlan, LabelledStep, LabelledVisit, Labels
from leanagentrl.episode.annotation import Annotation, Finding, FormalPlan
from leanagentrl.episode.records import Call, Episode, Evidence, Step, shell
from leanagentrl.episode.verdicts import PLANNING, Visit
from leanagentrl.errors import InputError
from leanagentrl.recorded.tools import submits
from leanagentrl.recorded.workflows import find_workflow
from leanagentrl.spec.method import Rewards
from leanagentrl.spec.reading import read_yaml
from leanagentrl.spec.workflow import Workflow
from leanagentrl.verifier.base import Verifier

SHIPPED = Path(__file__).with_name("episodes")


@dataclass(frozen=True)
class Example:
    path: Path
    labels: Labels
    workflow: Workflow
    episode: Episode
    segmented: Annotation
    """The labelled plan and stages, with no findings."""

    @property
    def spans(self) -> list[range]:
        """The steps of each labelled visit."""
        spans, start = [], sum(step.planning for step in self.episode.steps)
        for visit in self.labels.visits:
            spans.append(range(start, start := start + len(visit.steps)))
        return spans

    async def visits(self, verifier: Verifier, findings: list[Finding]) -> list[Visit]:
        """Lean's verdict on each labelled visit, given these findings."""
        episode = replace(self.episode, annotation=replace(self.segmented, findings=findings))
        (verdict,) = (await verifier.score([episode], self.workflow, Rewards())).verdicts
        return [visit for visit in verdict.visits if visit.stage != PLANNING]


async def read_examples(paths: Sequence[Path], verifier: Verifier) -> list[Example]:
    """Raises one InputError for all the files that need mending."""
    examples, problems = [], []
    for path in _files(paths):
        try:
            examples.append(example := _example(path))
            problems += [f"{path}: {problem}" for problem in await _problems(example, verifier)]
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    return examples


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        files = sorted([*path.glob("[!.]*.yaml"), *path.glob("[!.]*.yml")]) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no labelled episode; their names end in .yaml")
        yield from files


def _example(path: Path) -> Example:
    labels = read_yaml(path, Labels)
    try:
        workflow = find_workflow(labels.workflow, path.parent)
    except InputError as error:
        raise InputError(f"{path}: workflow: {error}") from None
    plan = labels.plan
    steps = [_step(step, planning=True) for step in (plan.steps if plan else [])]
    steps += [_step(step, planning=False) for visit in labels.visits for step in visit.steps]
    episode = Episode(steps, labels.passed, "submitted", plan=plan.text if plan else None)
    stages = [visit.stage for visit in labels.visits for _ in visit.steps]
    return Example(path, labels, workflow, episode, Annotation(_formal(plan) if plan else None, stages))


def _step(step: LabelledStep, planning: bool) -> Step:
    action = shell(step.run)
    return Step("", Evidence([Call(action, step.output, step.exit)]), submits(action), planning)


def _formal(plan: LabelledPlan) -> FormalPlan | None:
    if plan.stages is None:
        return None
    facts = [
        {"name": name, "type": kind, "text": "" if fact.solved else text}
        for name, fact in plan.facts.items()
        for kind, text in fact.document().items()
    ]
    names = [stage.name for stage in plan.stages]
    stages = [{"next": names[i + 1 : i + 2]} | stage.document() for i, stage in enumerate(plan.stages)]
    return msgspec.convert({"facts": facts, "stages": stages}, FormalPlan)


async def _problems(example: Example, verifier: Verifier) -> list[str]:
    workflow, plan, labelled = example.workflow, example.segmented.plan, example.labels.visits
    if not workflow.judged or workflow.checks:
        return ["workflow: give one that a judge segments, and that has no checks"]
    names = [stage.name for stage in plan.stages] if plan else [stage.name for stage in workflow.stages]
    for index, visit in enumerate(labelled):
        if visit.stage not in names:
            return [f"visits[{index}].stage: expected one of {', '.join(names)}; got '{visit.stage}'"]
        if index and visit.stage == labelled[index - 1].stage:
            return [f"visits[{index}].stage: it is that of the visit before; join the two"]
    for field, annotation in {
        "workflow": None,
        "plan": Annotation(plan),
        "visits": example.segmented,
    }.items():
        if problems := await verifier.check_workflow(workflow, annotation):
            return [f"{field}: {problem}" for problem in problems]
    findings = [
        Finding(span.start, name, quote)
        for visit, span in zip(labelled, example.spans, strict=True)
        for name, quote in visit.quotes.items()
    ]
    pairs = enumerate(zip(labelled, await example.visits(verifier, findings), strict=True))
    return [f"visits[{index}].{problem}" for index, pair in pairs if (problem := _conflict(*pair))]


def _conflict(labelled: LabelledVisit, decided: Visit) -> str | None:
    """Why no judge could agree with the label."""
    claims = {fact.name: fact for fact in decided.facts if fact.type in ("shows", "changes")}
    for name in labelled.quotes:
        if name not in claims:
            return f"quotes.{name}: the claims of this stage are {', '.join(claims) or 'none'}"
        if refusal := claims[name].refusal:
            return f"quotes.{name}: Lean refuses it ({refusal}); quote other evidence"
    if decided.beta in (None, labelled.beta):
        return None
    if decided.beta == 1:
        return "beta: every fact holds, so it is 1; mend it, or drop the quote of a claim that is false"
    why = f"{decided.failed[0]} does not hold" if decided.failed else "no step does unflagged work"
    return f"beta: it is -1 whatever a judge says, because {why}"
