"""Updates an hour with long-tailed episodes, against our own synchronous mode. Prints JSON lines.

Each mode plays the same batches of real runs, whose replies take time by their tokens. The runs record no
times, so the rates below are assumptions. There is room for one whole batch of episodes at once, so a
synchronous batch never queues, and the other modes get no more.

The learner's time goes by a batch's tokens. Its mean is what the samplers need for a batch when 80% of that
room is in use. A quicker learner would have to wait whatever the schedule; a slower one would hide the tail.
"""

import statistics
import time
from dataclasses import astuple, replace
from pathlib import Path

from measuring import on_real_runs, report
from simulation.replays import Delays, Replay, read_groups
from simulation.training import Row, ray_running, train

REAL = Delays(token=1 / 50, prompt_token=1 / 10_000, command=2, sandbox_start=10, weights=15)
SPEED_UP = 165
"""Our own work is not sped up, so it weighs this much more than in a real run."""
SAMPLERS_BUSY = 0.8
UPDATES, TASKS_PER_UPDATE = 12, 3
STALENESS = 4
"""A batch waits for its longest episode, which takes up to 2.7 updates, and may have to queue first."""


def episode_seconds(replay: Replay) -> float:
    steps = (
        each.reply_tokens * REAL.token + each.output_tokens * REAL.prompt_token for each in replay.exchanges
    )
    return REAL.sandbox_start + sum(steps) + len(replay.exchanges) * REAL.command


def idle(rows: list[Row]) -> float:
    """From the start of the first update."""
    busy = sum(row["update_ended"] - row["update_started"] for row in rows)
    return float(1 - busy / (rows[-1]["update_ended"] - rows[0]["update_started"]))


def measure(folder: Path) -> None:
    groups = read_groups(folder)
    replays, episodes = [replay for group in groups for replay in group], TASKS_PER_UPDATE * len(groups[0])
    update = statistics.fmean(map(episode_seconds, replays)) / SAMPLERS_BUSY
    real = replace(
        REAL, trained_token=update / (episodes * statistics.fmean(each.tokens for each in replays))
    )
    delays = Delays(*(seconds / SPEED_UP for seconds in astuple(real)))
    batches = {
        "updates": UPDATES,
        "tasksPerUpdate": TASKS_PER_UPDATE,
        "groupSize": len(groups[0]),
    }

    def run(staleness: int) -> tuple[float, float]:
        """Updates an hour of simulated time, with the first batch, which no mode can overlap; and `idle`."""
        began: list[float] = []
        training, rollout = batches | {"maxStaleness": staleness}, {"episodes": episodes}
        rows = train(groups, delays, training, rollout, lambda _: began.append(time.time()))
        return 3600 * UPDATES / ((rows[-1]["update_ended"] - began[0]) * SPEED_UP), idle(rows)

    with ray_running():
        baseline, _ = run(0)
        for staleness, name in ((1, "maxStaleness 1, the default"), (STALENESS, f"maxStaleness {STALENESS}")):
            ours, waiting = run(staleness)
            report(f"updates an hour with long-tailed episodes, {name}", ours, baseline, ours / baseline, 2)
            report(f"the learner's idle share against 10%, {name}", waiting, 0.1, 0.1 / waiting, 1)


if __name__ == "__main__":
    on_real_runs(measure)
