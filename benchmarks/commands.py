"""How long each `larl` command that needs no model takes, on a small input and on a large one.

Prints two JSON lines for each: the small input against a limit, and the large one against a cost that grows
in step with it. `larl tasks build` is left out, since its time is the builder's."""

import compileall
import functools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from command_inputs import write_game_run, write_group, write_job, write_labels, write_run, write_tasks
from measuring import report

from leanagentrl.verifier import build

LARL = Path(sys.executable).with_name("larl")
REPEATS = 3
SECONDS = 600


@dataclass(frozen=True)
class Command:
    words: str
    """With {} for the input."""
    write: Callable[[Path, int], Path]
    unit: str
    small: int
    large: int
    limit: float = 2
    """Seconds for the small input."""


COMMANDS = (
    Command("validate {}", write_job, "tasks", 10, 1000, limit=1),
    Command("render {}", write_job, "rollout workers", 2, 200),
    Command("tasks check {}", write_tasks, "tasks", 10, 1000),
    Command("tasks check --run {}", write_tasks, "tasks", 2, 20),
    Command("score {}", write_run, "groups", 2, 200),
    Command("report {}", write_run, "updates", 2, 200),
    Command("report --by-tokens {}", write_run, "updates", 2, 200),
    Command("prove --no-check {}", write_group, "steps an episode", 10, 100),
    Command("audit {}", write_labels, "labelled episodes", 10, 100),
    Command("audit-oracle --simulations 100 {}", write_game_run, "groups", 2, 200),
)


def seconds(folder: Path, words: str, repeats: int = REPEATS) -> float:
    """The median, each time in a new folder."""
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=folder) as empty:
            began = time.perf_counter()
            # With no pipe to wait on, a wait with a deadline looks only every 50 ms.
            subprocess.run(
                [LARL, *words.split()], cwd=empty, stdout=subprocess.PIPE, check=True, timeout=SECONDS
            )
            times.append(time.perf_counter() - began)
    return statistics.median(times)


def against(name: str, ours: float, baseline: float) -> None:
    report(f"larl {name}", ours, baseline, baseline / ours, 1)


def main() -> None:
    build.executable()
    compileall.compile_dir(Path(build.__file__).parents[1], quiet=1)  # As pip does when it installs.
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        against("--help: seconds, against 1", seconds(root, "--help"), 1)
        against("init: seconds, against 1", seconds(root, "init"), 1)
        demo = shutil.copy(Path(__file__).parents[1] / "examples" / "demo.yaml", root)
        against("validate: seconds for the demo, against 1", seconds(root, f"validate {demo}"), 1)
        written = functools.cache(lambda write, size: write(Path(tempfile.mkdtemp(dir=root)), size))
        for each in COMMANDS:
            name, factor = each.words.removesuffix(" {}"), each.large // each.small
            small = seconds(root, each.words.format(written(each.write, each.small)))
            large = seconds(root, each.words.format(written(each.write, each.large)), repeats=1)
            against(f"{name}: seconds for {each.small} {each.unit}, against {each.limit}", small, each.limit)
            against(f"{name}: seconds for {each.large:,}, against {factor} times that", large, factor * small)


if __name__ == "__main__":
    main()
