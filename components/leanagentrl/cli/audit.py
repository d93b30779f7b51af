"""`larl audit`."""

from __future__ import annotations

import asyncio
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from leanagentrl.cli import options
from leanagentrl.cli.terminal import printable

if TYPE_CHECKING:
    from leanagentrl.audit.agreement import Audit, Case

_ROW = "{:<15}{:>18}{:>11}{:>9}{:>7}{:>15}"
_DETAIL_CHARACTERS = 300


def audit(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]",
            help="Labelled episodes, or folders of them.",
            show_default="a small model-labelled set",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    lean: options.Lean = None,
    judge: options.JudgeUrl = None,
    judge_model: options.JudgeModel = None,
    judge_context: options.JudgeContext = options.CONTEXT,
    judge_calls: options.JudgeCalls = options.CALLS,
    judge_temperature: options.JudgeTemperature = options.TEMPERATURE,
) -> None:
    """Measure how often a judge agrees with labelled episodes. With no judge, only check the labels."""
    from leanagentrl.audit import agreement
    from leanagentrl.audit.examples import SHIPPED, read_examples
    from leanagentrl.verifier.pool import LeanPool

    settings = options.judge_settings(judge, judge_model, judge_context, judge_calls, judge_temperature)
    custom = options.read_lean(lean)
    client = options.reach(settings) if settings else None

    async def run() -> None:
        async with LeanPool(1, custom) as pool:
            examples = await read_examples(paths or [SHIPPED], pool)
            if client is None:
                valid = f"Valid episodes: {len(examples)}. To audit a judge, give --judge and --judge-model."
                print(json.dumps({"episodes": len(examples)}) if as_json else valid)
                return
            async with client:
                result = await agreement.audit(examples, client, pool)
        lines = _text(result, shipped=not paths)
        print(json.dumps(msgspec.to_builtins(result)) if as_json else "\n".join(map(printable, lines)))

    asyncio.run(run())


def _text(result: Audit, shipped: bool) -> Iterator[str]:
    beta = result.beta
    phases = {"formalisation": result.formalisation, "segmentation": result.segmentation, "β": beta}
    for name, phase in phases.items():
        if phase.disagreements or phase.unknowns:
            yield f"{name}:"
            for case in phase.disagreements:
                yield from _disagreement(case, Path(case.path).name if shipped else case.path)
            for reason, count in Counter(case.detail for case in phase.unknowns).most_common():
                yield f"  {count} unknown: {reason:.{_DETAIL_CHARACTERS}}"
            yield ""
    yield _ROW.format("", "agreed", "disagreed", "unknown", "calls", "prompt tokens")
    for name, phase in phases.items():
        agreed = "-" if phase.rate is None else f"{phase.agreed} of {phase.cases}, {phase.rate:4.0%}"
        yield _ROW.format(
            name, agreed, phase.disagreed, phase.unknown, phase.calls, f"{phase.prompt_tokens:,}"
        )
    yield ""
    yield f"False +1: {beta.false_plus} of the {beta.labelled_minus} visits labelled -1."
    yield f"False -1: {beta.false_minus} of the {beta.labelled_plus} visits labelled +1."
    yield f"Visits left out, because Lean decides them alone: {beta.decided_by_lean}."
    yield f"Episodes: {result.episodes}{', model-labelled' if shipped else ''}."


def _disagreement(case: Case, file: str) -> Iterator[str]:
    labelled, judged = (
        f"{each:+}" if isinstance(each, int) else each for each in (case.labelled, case.judged)
    )
    yield f"  {file}, {case.place}: labelled {labelled}; judged {judged}"
    if case.detail:
        yield f"      {case.detail:.{_DETAIL_CHARACTERS}}"
