"""Compares process rewards with outcome rewards: `python -m benchmarks.comparisons DIR [CONTEST...]`.

Run it again and it goes on. The plots and tables are written to DIR."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.comparisons.contests import CONTESTS, LEARNING_RATES, SEEDS, Contest
from benchmarks.comparisons.findings import Finding, write_findings
from benchmarks.comparisons.runs import Run
from benchmarks.comparisons.starts import warm_model


def hold(contest: Contest, folder: Path, cores: ThreadPoolExecutor) -> Finding:
    """Every arm gets the learning rate that suits the outcome arm best, by its first seed's training."""
    model = cores.submit(warm_model, contest, folder).result()
    trials = [Run(contest, contest.arms[0], SEEDS[0], rate, model) for rate in LEARNING_RATES]
    list(cores.map(Run.train, trials))
    rate = max(trials, key=_late_training_pass_rate).learning_rate
    runs = [Run(contest, arm, seed, rate, model) for seed in SEEDS for arm in contest.arms]
    list(cores.map(Run.train, runs))
    return Finding(contest, runs)


def _late_training_pass_rate(run: Run) -> float:
    return statistics.fmean(row.pass_rate or 0 for row in run.rows() if row.step > run.contest.updates / 2)


def main(folder: Path, names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    known = {contest.name: contest for contest in CONTESTS}
    if unknown := set(names or ()) - set(known):
        raise typer.BadParameter(f"there is no contest {min(unknown)}; choose from {', '.join(known)}")
    cores = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(len(known)) as contests:
        try:
            held = contests.map(
                lambda name: hold(known[name], folder.resolve() / name, cores), names or known
            )
            write_findings(list(held), folder)
        finally:
            cores.shutdown(cancel_futures=True)


if __name__ == "__main__":
    typer.run(main)
