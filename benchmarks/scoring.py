"""How fast runs are scored. Prints a JSON line for each figure. Times are CPU seconds, Lean's included."""

import asyncio
import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from measuring import on_real_runs, report

from leanagentrl.episode.records import Call, Episode, Evidence, Step, shell
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.recorded import files
from leanagentrl.spec.method import Rewards
from leanagentrl.toolchain import lean_bin
from leanagentrl.verifier import build, wire
from leanagentrl.verifier.pool import LeanPool

REPEATS = 3
BASELINE_RUNS = 16
SECONDS = 600


def cpu_seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    """The median cost. A child process counts once it has ended, so the work must end those it starts."""

    def used() -> float:
        return sum(
            sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    costs = []
    for _ in range(repeats):
        before = used()
        work()
        costs.append(used() - before)
    return sorted(costs)[repeats // 2]


def through_the_pool(episodes: Sequence[Episode]) -> list[GroupVerdict]:
    async def score() -> list[GroupVerdict]:
        async with LeanPool(1) as pool:
            return [await pool.score([episode], None, Rewards()) for episode in episodes]

    return asyncio.run(score())


def through_lean(episodes: Sequence[Episode], project: Path) -> list[GroupVerdict]:
    """A `lean` process for each episode, which imports the rules already built."""
    verdicts = []
    for episode in episodes:
        reply = subprocess.check_output(
            [lean_bin() / "lean", "--run", project / "Main.lean"],
            input=json.dumps(wire.request(Rewards(), None, [episode]), ensure_ascii=False).encode(),
            env=os.environ | {"LEAN_PATH": str(project / ".lake" / "build" / "lib" / "lean")},
            timeout=SECONDS,
        )
        verdicts.append(wire.group_verdict(json.loads(reply)["group"]))
    return verdicts


def command_speed(folder: Path) -> None:
    command = [Path(sys.executable).with_name("larl"), "score", "--json", folder]
    runs = len(subprocess.check_output(command, timeout=SECONDS).splitlines())
    rate = runs / cpu_seconds(lambda: subprocess.check_output(command, timeout=SECONDS))
    report("larl score: real runs a CPU second, start-up included, against 100", rate, 100, rate / 100, 1)


def pool_speed(folder: Path) -> None:
    project = folder / ".lean"
    build.write_project(project, None)
    build.lake(lean_bin(), project, "build", "Verifier", "Custom")
    episodes = [run.episode() for file in files.find(folder) for run in files.read(file)]
    sample = episodes[:: len(episodes) // BASELINE_RUNS]
    if through_lean(sample, project) != through_the_pool(sample):
        sys.exit("The pool and `lean` gave different verdicts.")
    # Many passes, so that the pool's one start is spread as it is in a run.
    many = sample * 15
    ours = cpu_seconds(lambda: through_the_pool(many)) / len(many)
    baseline = cpu_seconds(lambda: through_lean(sample, project), repeats=1) / len(sample)
    report("verdict: CPU seconds, the pool against a lean process each", ours, baseline, baseline / ours, 100)


def growth() -> None:
    def cost(steps: int, episodes: int) -> float:
        # All differ and only read, so that the rules must remember every one.
        calls = (
            Call(shell(f"grep -n 'case {i}' src/m{i}.py | head"), f"{i}: found\n" * 40, 0)
            for i in range(steps)
        )
        episode = Episode([Step("", Evidence([call])) for call in calls], False, "steps")
        return cpu_seconds(lambda: through_the_pool([episode] * episodes)) / episodes

    short, long = cost(60, 200), cost(600, 20)
    report("a 600-step episode: CPU seconds, against 12 of 60 steps", long, 12 * short, 12 * short / long, 1)


def main() -> None:
    build.executable()
    growth()
    on_real_runs(command_speed, pool_speed)


if __name__ == "__main__":
    main()
