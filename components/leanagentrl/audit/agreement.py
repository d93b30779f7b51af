"""Runs each of the judge's phases alone, on the labels of the phases before it, and compares."""

from collections.abc import Callable, Coroutine, Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import asdict

from leanagentrl.audit.examples import Example
from leanagentrl.concurrency import all_or_none
from leanagentrl.episode.annotation import Finding, FormalPlan
from leanagentrl.episode.verdicts import Visit
from leanagentrl.inference.api import ApiError
from leanagentrl.judge.claims import judge_claims
from leanagentrl.judge.client import JudgeClient
from leanagentrl.judge.formalise import PLAN_REFUSED, formalise
from leanagentrl.judge.hearing import Hearing
from leanagentrl.judge.segment import segment
from leanagentrl.verifier.base import Verifier

REFUSED = "refused"


class Case(Struct, frozen=True):
    """One label, beside the judge's answer."""

    path: str
    place: str
    labelled: str | int
    judged: str | int | None
    """None if the judge failed."""
    detail: str = ""


class Agreement(Struct, frozen=True):
    cases: int
    agreed: int
    disagreed: int
    unknown: int
    rate: float | None
    """The share of all cases that agree, so that a judge gains nothing by failing."""
    calls: int
    prompt_tokens: int
    disagreements: list[Case]
    unknowns: list[Case]


class BetaAgreement(Agreement, frozen=True):
    false_plus: int
    labelled_minus: int
    false_minus: int
    labelled_plus: int
    decided_by_lean: int
    """Visits that need no judge. They are no cases."""


class Audit(Struct, frozen=True):
    episodes: int
    formalisation: Agreement
    segmentation: Agreement
    beta: BetaAgreement


_Phase = Callable[[Hearing, Example], Coroutine[None, None, list[Case]]]


async def audit(examples: Sequence[Example], judge: JudgeClient, verifier: Verifier) -> Audit:
    async def measure(phase: _Phase) -> tuple[Agreement, list[Case]]:
        hearings = [Hearing(judge, verifier, each.workflow, each.labels.task) for each in examples]
        cases = [case for found in await all_or_none(map(phase, hearings, examples)) for case in found]
        return _agreement(cases, hearings), cases

    formalisation, _ = await measure(_plan_cases)
    segmentation, _ = await measure(_step_cases)
    beta, cases = await measure(_visit_cases)
    by_sign = BetaAgreement(
        **asdict(beta),
        false_plus=sum(case.judged == 1 for case in beta.disagreements),
        labelled_minus=sum(case.labelled == -1 for case in cases),
        false_minus=sum(case.judged == -1 for case in beta.disagreements),
        labelled_plus=sum(case.labelled == 1 for case in cases),
        decided_by_lean=sum(len(each.labels.visits) for each in examples) - beta.cases,
    )
    return Audit(len(examples), formalisation, segmentation, by_sign)


def _agreement(cases: Sequence[Case], hearings: Sequence[Hearing]) -> Agreement:
    unknowns = [case for case in cases if case.judged is None]
    wrong = [case for case in cases if case.judged not in (None, case.labelled)]
    agreed = len(cases) - len(wrong) - len(unknowns)
    return Agreement(
        cases=len(cases),
        agreed=agreed,
        disagreed=len(wrong),
        unknown=len(unknowns),
        rate=agreed / len(cases) if cases else None,
        calls=sum(each.cost.calls for each in hearings),
        prompt_tokens=sum(each.cost.prompt_tokens for each in hearings),
        disagreements=wrong,
        unknowns=unknowns,
    )


async def _plan_cases(hearing: Hearing, example: Example) -> list[Case]:
    if example.episode.plan is None:
        return []
    plan = await formalise(hearing, example.episode.plan)
    problem = "".join(hearing.problems[-1:])
    answered = plan or problem.startswith(PLAN_REFUSED)
    judged = _course(plan) if answered else None
    return [Case(str(example.path), "plan", _course(example.segmented.plan), judged, problem)]


def _course(plan: FormalPlan | None) -> str:
    """Its general stages in order. Names, wording and how finely it is divided are the judge's choice."""
    return ", ".join(name for name, _ in groupby(stage.general for stage in plan.stages)) if plan else REFUSED


async def _step_cases(hearing: Hearing, example: Example) -> list[Case]:
    steps = [
        (f"visits[{index}].steps[{number}]", visit.stage, step.run)
        for index, visit in enumerate(example.labels.visits)
        for number, step in enumerate(visit.steps)
    ]
    if example.episode.steps[-1].final:
        steps.pop()  # Handing in takes the stage of the step before, whatever the judge says.
    try:
        judged = await segment(hearing, example.episode.steps, example.segmented.plan)
    except ApiError as error:
        return [Case(str(example.path), place, stage, None, str(error)) for place, stage, _ in steps]
    return [
        Case(str(example.path), place, stage, label, command)
        for (place, stage, command), label in zip(steps, judged, strict=False)
    ]


async def _visit_cases(hearing: Hearing, example: Example) -> list[Case]:
    findings = await judge_claims(hearing, example.episode, example.segmented)
    unaided = await example.visits(hearing.verifier, [])
    judged = await example.visits(hearing.verifier, findings)
    cases = []
    for index, (visit, span) in enumerate(zip(example.labels.visits, example.spans, strict=True)):
        if unaided[index].unknown:
            own = [finding for finding in findings if finding.start == span.start]
            detail = hearing.problems[-1] if judged[index].unknown else _grounds(judged[index], own)
            cases.append(Case(str(example.path), f"visits[{index}]", visit.beta, judged[index].beta, detail))
    return cases


def _grounds(visit: Visit, findings: Sequence[Finding]) -> str:
    """The judge's quotes for a +1, or what failed."""
    quotes = {finding.fact: finding.quote for finding in findings if finding.quote is not None}
    if visit.beta == 1:
        return "; ".join(f"{name}: “{quote}”" for name, quote in quotes.items())
    return "; ".join(
        f"{fact.name}: “{quotes[fact.name]}” was refused ({fact.refusal})"
        if fact.refusal
        else f"{fact.name} does not hold"
        for fact in visit.facts
        if fact.holds is False
    )
