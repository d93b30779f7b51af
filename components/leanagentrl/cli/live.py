"""The terminal view of `larl run`: a row for each step, over a progress bar that holds the latest rates."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.logging import RichHandler
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

from leanagentrl.cli.score_table import show_scores
from leanagentrl.cli.terminal import showing_the_log
from leanagentrl.run.directory import evaluation_is_due
from leanagentrl.run.interrupts import STOPPED
from leanagentrl.spec.job import Job

if TYPE_CHECKING:
    from leanagentrl.run.recorder import Row

_COLUMNS = (
    ("step", "step", "d"),
    ("seconds", "seconds", ".0f"),
    ("α pass", "pass_rate", ".0%"),
    ("β stage", "beta_rate", ".0%"),
    ("γ calls", "gamma_rate", ".0%"),
    ("entropy", "entropy", ".2f"),
    ("KL", "kl", ".3f"),
    ("grad", "grad_norm", ".2f"),
    ("stale", "staleness_max", "d"),
    ("held out", "eval_pass_rate", ".0%"),
)
_ROWS_UNDER_A_HEADER = 20
_SHOWN_STAGES = 4


class LiveView:
    def __init__(self, job: Job, console: Console) -> None:
        self._console = console
        self._job = job
        self._rows = 0
        self.progress = Progress(
            TextColumn("{task.description}"),
            *([BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()] if job.spec.tasks.train else []),
            TextColumn("running for {task.elapsed:,.0f} s"),  # rich's own clock stops at the last update.
            TextColumn("{task.fields[stages]}"),
            console=console,
            refresh_per_second=1,
            speed_estimate_period=math.inf,  # By default it forgets an update after 30 seconds.
            transient=True,
            redirect_stdout=not console.stderr,  # There it carries a result, for a pipe.
            disable=not console.is_terminal,
        )
        self._task = self.progress.add_task(job.metadata.name, total=job.spec.training.updates, stages="")

    def start(self, step: int) -> None:
        """Not before the installs and downloads are over, as they draw bars of their own."""
        self.progress.reset(self._task, completed=step)
        self.progress.start()

    def watch(self, row: Row) -> None:
        if not self._job.spec.tasks.train:
            show_scores(row, self._console)
            return
        # A row is printed once, so one that an evaluation follows waits for it.
        waits = evaluation_is_due(self._job, row["step"]) and "evaluation" not in row
        if not waits:
            self._show(row)
        stages = list(row["beta_rate_by_stage"].items())[:_SHOWN_STAGES]
        rates = [f"β {name} {rate:.0%}" for name, rate in stages]
        rates += [f"oracle-valid {row['valid_rate']:.0%}"] if "valid_rate" in row else []
        self.progress.update(
            self._task,
            completed=row["step"],
            stages="running the held-out tasks" if waits else "  ".join(rates),
        )

    def _show(self, row: Row) -> None:
        if self._rows % _ROWS_UNDER_A_HEADER == 0:
            self._print((title for title, _, _ in _COLUMNS), style="bold")
        self._rows += 1
        self._print("" if row.get(key) is None else format(row[key], form) for _, key, form in _COLUMNS)

    def _print(self, cells: Iterator[str], **style: Any) -> None:
        widths = (max(len(title), 5) for title, _, _ in _COLUMNS)
        line = "  ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        self._console.print(line.rstrip(), soft_wrap=True, **style)


@contextmanager
def live_view(job: Job, stderr: bool = False) -> Iterator[LiveView]:
    console = Console(highlight=False, stderr=stderr)
    handler = RichHandler(console=console, show_time=False, show_level=False, show_path=False)
    view = LiveView(job, console)
    if console.is_terminal:
        console.print("Checking the tasks and the model")
    try:
        with showing_the_log(handler if console.is_terminal else None):
            yield view
    except KeyboardInterrupt:
        console.print(STOPPED)
        raise
    finally:
        view.progress.stop()
