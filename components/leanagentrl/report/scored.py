"""The report of runs that were recorded elsewhere."""

import os
from collections.abc import Sequence
from pathlib import Path

from leanagentrl.errors import InputError
from leanagentrl.recorded.scoring import BadFile, Method, ScoredRun, score_paths
from leanagentrl.report.content import Batch, Entry, Report, Summary, Transcript, path_text


def scored_report(paths: Sequence[Path], method: Method) -> Report:
    results = list(score_paths(paths, method))
    runs = [run for run in results if isinstance(run, ScoredRun)]
    problems = [f"{path_text(bad.path)}: {bad.problem}" for bad in results if isinstance(bad, BadFile)]
    if not runs:
        raise InputError("\n".join(["no file could be scored", *problems]))
    graded = [run.alpha == 1 for run in runs if run.alpha is not None]
    penalised = [step.gamma < 0 for run in runs for step in run.verdict.steps]
    folder = Path(os.path.commonpath([run.path.absolute().parent for run in runs]))
    facts = {
        "Folder": path_text(folder),
        "Episodes": f"{len(runs):,}",
        "α: graded episodes that passed": _share(graded),
        "γ: steps penalised": _share(penalised),
    } | _stage_facts(runs, method)
    checks = method.workflow.checks if method.workflow else {}
    batch = Batch("All files", [_entry(run, folder, checks) for run in runs])
    return Report("Scored files", facts, [batch], problems)


def _stage_facts(runs: Sequence[ScoredRun], method: Method) -> dict[str, str]:
    betas = [pair for run in runs for pair in run.verdict.betas]
    said = [run.episode.annotation for run in runs if run.episode.annotation]
    counts = {
        "Visits unknown": sum(visit.unknown for run in runs for visit in run.verdict.visits),
        "Judge calls": sum(each.calls for each in said),
        "Judge prompt tokens": sum(each.prompt_tokens for each in said),
    }
    return {
        f"β: {stage.name} met": _share([beta == 1 for name, beta in betas if name == stage.name])
        for stage in (method.workflow.stages if method.workflow else [])
    } | {name: f"{count:,}" for name, count in counts.items() if count}


def _entry(scored: ScoredRun, folder: Path, checks: dict[str, str]) -> Entry:
    name = path_text(scored.path.absolute().relative_to(folder))
    label = "" if scored.index is None else f"#{scored.index}"
    run = scored.run
    transcript = Transcript(
        scored.episode,
        scored.verdict,
        run.instruction,
        ending_known=bool(run.ending),
        fell_back=scored.fell_back,
        checks=checks,
    )
    return Entry(Summary.of(name, label, scored.alpha, transcript), lambda: transcript)


def _share(cases: list[bool]) -> str:
    return f"{sum(cases):,} of {len(cases):,} ({sum(cases) / len(cases):.1%})" if cases else "none"
