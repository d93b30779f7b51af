"""`larl score`."""

from __future__ import annotations

import gc
import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leanagentrl.cli import options
from leanagentrl.cli.terminal import printable
from leanagentrl.episode.annotation import Annotation
from leanagentrl.errors import InputError

if TYPE_CHECKING:
    from leanagentrl.recorded.scoring import ScoredRun

_TOTALS = "Runs: {runs:,}. Steps: {steps:,}. Flagged by γ: {flagged:,}. Files not read: {bad:,}."
_STAGE_TOTALS = "β +1: {met:,}. β -1: {unmet:,}. Unknown: {unknown:,}."
_JUDGE_TOTALS = "Judge calls: {calls:,}. Prompt tokens: {tokens:,}."


def score(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", readable=False, help="Files of runs, or folders of them."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each run.")] = False,
    atif: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write each run as ATIF, into a new or empty folder."),
    ] = None,
    workflow: options.WorkflowName = None,
    lean: options.Lean = None,
    judge: options.JudgeUrl = None,
    judge_model: options.JudgeModel = None,
    judge_context: options.JudgeContext = options.CONTEXT,
    judge_calls: options.JudgeCalls = options.CALLS,
    judge_temperature: options.JudgeTemperature = options.TEMPERATURE,
) -> None:
    """Give recorded runs α and γ, and with a judge β: OpenAI messages, ATIF, (mini-)SWE-agent or larl."""
    from leanagentrl.recorded.scoring import BadFile, score_paths

    gc.freeze()  # Searching the imported modules for garbage only slows the scoring.
    if atif:
        _check_export(atif, paths)
    settings = options.judge_settings(judge, judge_model, judge_context, judge_calls, judge_temperature)
    method = options.scoring_method(settings, workflow, lean)
    staged = method.workflow is not None
    totals: Counter[str] = Counter()
    for scored in score_paths(paths, method):
        if isinstance(scored, BadFile):
            totals["bad"] += 1
            print(printable(f"error: {scored.path}: {scored.problem}"), file=sys.stderr)
            continue
        totals.update(_counts(scored))
        print(_json(scored, staged) if as_json else _summary(scored, staged), flush=staged)
        for problem in dict.fromkeys(_said(scored).problems):
            print(printable(f"warning: {_name(scored)}: {problem}"), file=sys.stderr)
        if atif:
            _export(scored, atif / f"{totals['runs']:05}.json")
    if not as_json:
        print(_TOTALS.format_map(totals))
        if staged:
            print((f"{_STAGE_TOTALS} {_JUDGE_TOTALS}" if method.judge else _STAGE_TOTALS).format_map(totals))
    if totals["bad"]:
        raise typer.Exit(2)


def _said(scored: ScoredRun) -> Annotation:
    return scored.episode.annotation or Annotation()


def _name(scored: ScoredRun) -> str:
    return str(scored.path) if scored.index is None else f"{scored.path}[{scored.index}]"


def _counts(scored: ScoredRun) -> dict[str, int]:
    verdict, said = scored.verdict, _said(scored)
    betas = [beta for _, beta in verdict.betas]
    return {
        "runs": 1,
        "steps": len(verdict.steps),
        "flagged": sum(step.gamma < 0 for step in verdict.steps),
        "met": betas.count(1),
        "unmet": betas.count(-1),
        "unknown": sum(visit.unknown for visit in verdict.visits),
        "calls": said.calls,
        "tokens": said.prompt_tokens,
    }


def _json(scored: ScoredRun, staged: bool) -> str:
    verdict, said = scored.verdict, _said(scored)
    place = {} if scored.index is None else {"index": scored.index}
    steps: list[dict[str, Any]] = [{"gamma": step.gamma, "rules": step.rules} for step in verdict.steps]
    line: dict[str, Any] = {"path": str(scored.path), **place, "alpha": scored.alpha, "steps": steps}
    if staged:
        for shown, step in zip(steps, verdict.steps, strict=True):
            shown |= {"visit": step.visit, "beta": verdict.visits[step.visit].beta}
        line |= {
            "visits": [
                {"stage": visit.stage, "beta": visit.beta, "unknown": visit.unknown, "failed": visit.failed}
                for visit in verdict.visits
            ],
            "unvisited": [{"stage": each.stage, "beta": each.beta} for each in verdict.unvisited],
            "problems": said.problems,
            "judge_calls": said.calls,
            "judge_prompt_tokens": said.prompt_tokens,
        }
    return json.dumps(line)


def _summary(scored: ScoredRun, staged: bool) -> str:
    alpha = " ?" if scored.alpha is None else f"{scored.alpha:+}"
    beta = "β +1 on {met:>2}, -1 on {unmet:>2}, ? on {unknown:>2}  " if staged else ""
    figures = (beta + "γ on {flagged:>3} of {steps:>3} steps").format_map(_counts(scored))
    fired = Counter(rule for step in scored.verdict.steps for rule in step.rules)
    rules = ", ".join(f"{count} {rule}" for rule, count in fired.most_common())
    line = f"α {alpha}  {figures}  {_name(scored)}"
    return printable(f"{line}  ({rules})" if rules else line)


def _check_export(folder: Path, paths: list[Path]) -> None:
    if any(folder.resolve().is_relative_to(path.resolve()) for path in paths):
        raise InputError(f"--atif: {folder} is among the paths to score; choose a folder outside them")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"--atif: {folder} is not empty; choose a new folder")
    except OSError as error:
        raise InputError(f"--atif: cannot use {folder}: {error.strerror}") from None


def _export(scored: ScoredRun, path: Path) -> None:
    from leanagentrl.recorded import atif

    try:
        path.write_text(json.dumps(atif.write(scored.run, scored.verdict)))
    except OSError as error:
        raise InputError(f"--atif: cannot write {path}: {error.strerror}") from None
