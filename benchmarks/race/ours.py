"""`larl run` on the demo. Its weights are kept as they appear, and tried on the held-out tasks afterwards."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from transformers import AutoModelForCausalLM

from benchmarks.race.chores import DEMO, GOAL, WORTH_TESTING, Chores
from leanagentrl.report.curves import Row, read_rows

_POLL_SECONDS = 0.5
_SURELY_THERE = 0.9


def train(seed: int, learning_rate: float, limit: float, _: float) -> float | None:
    settings = {
        "seed": seed,
        "training.learningRate": learning_rate,
        "training.updates": 10_000,
        "training.maxStaleness": 0,  # With no core to spare, running ahead gains no time, and costs updates.
        "tasks.eval": [],
        "checkpoints.everySeconds": 600,
    }
    options = [f"--set=spec.{name}={value}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        root, started = Path(folder, "run"), time.time()
        command = [Path(sys.executable).with_name("larl"), "run", DEMO, "--dir", root, *options]
        with subprocess.Popen(command, stdout=sys.stderr) as process:
            rows = _follow(process, root, Path(folder), started + limit)
            process.kill()
        chores = Chores()
        for row in rows:
            if (kept := Path(folder, str(row.step))).exists():
                model = AutoModelForCausalLM.from_pretrained(kept)
                if asyncio.run(chores.held_out_pass_rate(model)) >= GOAL:
                    return row.update_ended - started
    return None


def _follow(process: subprocess.Popen[bytes], root: Path, keep: Path, deadline: float) -> list[Row]:
    rows: list[Row] = []
    while time.time() < deadline and sum((row.pass_rate or 0) >= _SURELY_THERE for row in rows) < 2:
        if process.poll() is not None:
            raise RuntimeError("`larl run` failed")
        time.sleep(_POLL_SECONDS)
        rows = read_rows(root / "metrics.jsonl")
        first = next((row.step for row in rows if (row.pass_rate or 0) >= WORTH_TESTING), len(rows))
        for row in rows[first - 1 : -1]:  # The newest may not be whole yet.
            for weights in (root / "weights").glob(f"{row.step:06d}-*"):
                if not (kept := keep / str(row.step)).exists():
                    shutil.copytree(weights, kept, copy_function=os.link)
    return rows
