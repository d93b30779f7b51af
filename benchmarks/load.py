"""1,024 episodes at once, against a tenth of that. Prints JSON lines.

The episodes are the real runs, each repeated to 64 steps and cut down to 128K tokens if it is longer. Nothing
simulated takes any time, since waits that overlap would hide the cost of the load. Starting up is left out of
both times, and the memory of idle processes out of both peaks, since fixed costs would hide it too."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import psutil
from measuring import on_real_runs, report
from simulation.replays import Delays, Replay, read_groups
from simulation.training import Row, ray_running, train

STEPS, TOKENS = 64, 2**17
GROUPS, WORKERS = 32, 2
GROUP_SIZES = (3, 32)
"""96 episodes, and 1,024. The smaller run's costs are scaled to a tenth of the larger's tokens."""
_TEMPLATE_TOKENS = 48  # Around each step.


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    megabytes: float = 0
    coordinator_cores: float = 0
    tokens: float = 0


class Meter:
    """Of the coordinator, Ray, the workers and Lean. The simulated engines are left out."""

    def __init__(self) -> None:
        self.cost = Cost()
        self._ended = threading.Event()

    def start(self, workers: list[int]) -> None:
        self._workers = list(map(psutil.Process, workers))
        self._began, self._idle_bytes = self._reading(), self._bytes()
        threading.Thread(target=self._follow_memory, daemon=True).start()

    def stop(self, row: Row) -> None:
        self._ended.set()
        seconds, cpu, head = (now - before for now, before in zip(self._reading(), self._began, strict=True))
        self.cost.seconds, self.cost.cpu_seconds, self.cost.coordinator_cores = seconds, cpu, head / seconds
        self.cost.tokens = row["episode_tokens"] * row["trained_episodes"]
        if row["episode_steps"] != STEPS:
            raise RuntimeError(f"the episodes had {row['episode_steps']} steps")

    def _follow_memory(self) -> None:
        while not self._ended.wait(0.25):
            with suppress(psutil.Error):
                self.cost.megabytes = max(self.cost.megabytes, (self._bytes() - self._idle_bytes) / 1e6)

    def _reading(self) -> tuple[float, float, float]:
        everything, rollouts = self._cpu(self._all()), self._cpu(self._rollouts())
        return time.monotonic(), everything, everything - rollouts

    def _bytes(self) -> int:
        return sum(each.memory_info().rss for each in [psutil.Process(), *self._rollouts()])

    def _all(self) -> list[psutil.Process]:
        children = psutil.Process().children(recursive=True)
        return [psutil.Process(), *(each for each in children if "multiprocessing" not in _title(each))]

    def _rollouts(self) -> list[psutil.Process]:
        return [each for worker in self._workers for each in (worker, *worker.children(recursive=True))]

    def _cpu(self, processes: list[psutil.Process]) -> float:
        return float(sum(sum(each.cpu_times()[:2]) for each in processes))


def _title(process: psutil.Process) -> str:
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def lengthened(replay: Replay) -> Replay:
    whole = Replay(list(islice(cycle(replay.exchanges), STEPS)), replay.passed)
    share = min(1, (TOKENS - STEPS * _TEMPLATE_TOKENS) / whole.tokens)
    return Replay([each.cut_to(share) for each in whole.exchanges], replay.passed)


def cost_of(groups: list[list[Replay]], size: int) -> Cost:
    meter = Meter()
    training = {"updates": 1, "tasksPerUpdate": GROUPS, "groupSize": size}
    rollout = {"replicas": WORKERS, "episodes": GROUPS * size // WORKERS}
    with ray_running():
        train(groups, Delays(), training, rollout, meter.start, meter.stop)
    return meter.cost


def measure(folder: Path) -> None:
    groups = [list(map(lengthened, group)) for group in read_groups(folder)]
    tenth, whole = (cost_of(groups, size) for size in GROUP_SIZES)
    for name in ("seconds", "cpu_seconds", "megabytes"):
        ours, baseline = getattr(whole, name), getattr(tenth, name) * whole.tokens / tenth.tokens / 10
        what = name.replace("cpu_", "CPU ")
        report(
            f"{what} for 1,024 episodes at once, against 12 times a tenth's",
            ours,
            baseline,
            12 * baseline / ours,
            1,
        )
    cores = whole.coordinator_cores
    report("the coordinator's cores under that load, against half a core", cores, 0.5, 0.5 / cores, 1)


if __name__ == "__main__":
    on_real_runs(measure)
