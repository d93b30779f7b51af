"""The job that an arm of a contest runs, and the `larl` command that is given it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.comparisons.contests import GROUP_SIZE, Arm, Contest
from benchmarks.manifest import job_document

HELD_OUT_GAMES = 128
SPARE_STEPS = 2


def job_spec(contest: Contest, arm: Arm, folder: Path, model: Path) -> dict[str, Any]:
    agent: dict[str, Any] = {"actions": "command", "systemPrompt": "", "maxReplyTokens": 8}
    if family := contest.family:
        tasks: dict[str, Any] = family.sources(folder / "tasks")
        agent |= {"maxSteps": len(family.commands) + SPARE_STEPS, "compact": False}
    else:
        search = {"simulations": arm.simulations} if arm.simulations else {}
        tasks = {
            "train": [{"game": {"builtin": contest.name, "settings": contest.game | search}}],
            "eval": [
                {"game": {"builtin": contest.name, "settings": contest.game, "instances": HELD_OUT_GAMES}}
            ],
        }
    updates = contest.updates // arm.cost
    sizes = {"tasksPerUpdate": contest.tasks_per_update, "groupSize": GROUP_SIZE}
    return {
        "model": {"name": str(model)},
        "tasks": tasks,
        "agent": agent,
        "sandbox": {"commandSeconds": 60, "cpus": 0.05, "memory": "256Mi", "disk": "64Mi"},
        "rewards": arm.rewards,
        "training": {"updates": updates, "replacements": 0, **sizes, **arm.training},
        "evaluation": {"every": updates // contest.evaluations},
        "checkpoints": {"keep": 1},
    }


def larl(command: str, spec: dict[str, Any], stem: Path, *options: object) -> None:
    """On one core. The manifest and the log are kept beside `stem`."""
    manifest, log = (stem.with_name(f"{stem.name}.{kind}") for kind in ("yaml", "log"))
    manifest.write_text(json.dumps(job_document("compare", spec), indent=1))
    print(f"larl {command} {manifest}", file=sys.stderr)
    arguments = [Path(sys.executable).with_name("larl"), command, manifest, *map(str, options)]
    with log.open("ab") as file:
        ended = subprocess.run(arguments, env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=file, stderr=file)
    if ended.returncode:
        raise SystemExit(f"larl {command} failed; see {log}")
