"""`larl report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from leanagentrl.cli import options
from leanagentrl.cli.terminal import printable
from leanagentrl.errors import InputError


def report(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="A run directory, several to compare, or files and folders to score."
        ),
    ],
    output: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    updates: Annotated[
        list[int] | None,
        typer.Option(
            "--update",
            metavar="N",
            help="Show this update's episodes.",
            show_default="all, or a few of a large run",
        ),
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Show only episodes whose task has this in its name.")
    ] = None,
    by_tokens: Annotated[
        bool, typer.Option("--by-tokens", help="Compare runs by the tokens sampled, not by updates.")
    ] = False,
    megabytes: Annotated[int, typer.Option(min=0, help="The most to embed of episodes' text.")] = 40,
    workflow: options.WorkflowName = None,
    lean: options.Lean = None,
    judge: options.JudgeUrl = None,
    judge_model: options.JudgeModel = None,
    judge_context: options.JudgeContext = options.CONTEXT,
    judge_calls: options.JudgeCalls = options.CALLS,
    judge_temperature: options.JudgeTemperature = options.TEMPERATURE,
) -> None:
    """Write one self-contained HTML page of curves and episodes."""
    from leanagentrl.report.comparison import comparison
    from leanagentrl.report.page import only_task, render
    from leanagentrl.report.run import run_report
    from leanagentrl.run.directory import is_run

    if output.suffix != ".html":
        raise InputError(f"--output {output}: give a name that ends in .html")
    if not output.parent.is_dir():
        raise InputError(f"--output {output}: there is no folder {output.parent}; make it first")
    settings = options.judge_settings(judge, judge_model, judge_context, judge_calls, judge_temperature)
    budget = megabytes * 10**6
    if runs := [path for path in paths if is_run(path)]:
        if other := next((path for path in paths if path not in runs), None):
            raise InputError(f"{runs[0]} is a run directory, and {other} is not; give them a page each")
        if settings or workflow or lean:
            raise InputError(
                f"{runs[0]} is a run directory, whose page shows the verdicts that it was trained on; "
                f"leave out --judge, --workflow and --lean, or give {runs[0] / 'episodes'} to score it again"
            )
        if (len(runs) > 1 or by_tokens) and (updates or task):
            raise InputError("--update and --task choose episodes, which only the page of one run has")
        content = (
            comparison(runs, by_tokens)
            if len(runs) > 1 or by_tokens
            else run_report(runs[0], updates or (), budget)
        )
    elif updates or by_tokens:
        option = "--update" if updates else "--by-tokens"
        raise InputError(f"{option} is for a run directory, and {paths[0]} has no run.json")
    else:
        from leanagentrl.report.scored import scored_report

        content = scored_report(paths, options.scoring_method(settings, workflow, lean))

    for problem in content.problems:
        print(printable(f"warning: {problem}"), file=sys.stderr)
    page = render(only_task(content, task) if task else content, budget)
    try:
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"--output {output}: {error.strerror}") from None
    print(f"Wrote {output} ({output.stat().st_size / 10**6:.1f} MB).")
