"""Makes each step's row of metrics, and hands it to the run directory and to whoever watches."""

import statistics
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, get_args

import msgspec
from msgspec.structs import asdict

from leanagentrl.episode.weights import Weights
from leanagentrl.games.rates import game_rates
from leanagentrl.learner.update import UpdateResult
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.batch import Batch
from leanagentrl.run.breakdown import Spent, batch_seconds, diagnose
from leanagentrl.run.evaluation import Evaluated
from leanagentrl.run.metrics import JUDGING_COUNTS, batch_shape, pass_rate, reward_rates, sampled_tokens
from leanagentrl.run.queues import Queues
from leanagentrl.run.replicas import Replicas, distance

Row = dict[str, Any]
Watcher = Callable[[Row], None]
Activity = Literal["rollouts", "update", "publishing", "evaluation", "checkpoint"]

COUNTS = (
    "total_sampled_tokens",
    "trained_episodes",
    "retried_episodes",
    "replaced_episodes",
    "stale_episodes",
    "rolled_back_episodes",
    "failed_groups",
    "abandoned_tasks",
    "skipped_updates",
    *JUDGING_COUNTS,
)


class Recorder:
    def __init__(self, attempt: Attempt, replicas: Replicas, watchers: Sequence[Watcher]) -> None:
        self._attempt = attempt
        self._replicas = replicas
        self._watchers = watchers
        self._zero = time.monotonic() - attempt.progress.seconds
        self._first_probe: list[float] = []
        self._probe_drift = 0.0
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._staleness: int = attempt.progress.spec["training"]["maxStaleness"]
        # Batches that begin together end together, so the learner's waits come in rounds.
        self._recent: deque[Spent] = deque(maxlen=2 * (self._staleness + 1))
        self.queues = Queues()
        self._recorded_step = attempt.progress.step
        """Behind the run's own while new weights are written, so that it names the rates beside it."""
        self._updates_without_signal = 0
        self.trouble = ""
        """What the run is waiting for, if that is not its own work."""

    @contextmanager
    def timing(self, activity: Activity) -> Iterator[None]:
        """The time goes into the next row."""
        started = time.monotonic()
        yield
        self._spent[activity] += time.monotonic() - started

    def now(self) -> Row:
        """The figures that change between rows, or that a restart knows before its first."""
        progress = self._attempt.progress
        return {
            "step": self._recorded_step,
            "checkpoint": self._attempt.committed_step,
            "updates_without_signal": self._updates_without_signal,
            "logprob_tolerance": progress.spec["training"]["logprobTolerance"],
            "trouble": self.trouble,
            **{name: progress.counts[name] for name in COUNTS},
        }

    def saw(self, weights: Weights) -> None:
        self._first_probe = self._first_probe or weights.probe_logprobs
        self._probe_drift = distance(self._first_probe, weights.probe_logprobs)

    def record_start(self, held_out: Evaluated) -> None:
        """Step 0 has no batch, so its rates are those of the held-out tasks."""
        self._record(reward_rates(held_out.groups) | _evaluation_figures(held_out))

    def record_update(self, batch: Batch, result: UpdateResult, span: tuple[float, float]) -> None:
        progress = self._attempt.progress
        trained, unused = (
            sum(len(each.samples) for each in groups) for groups in (batch.trained, batch.unused)
        )
        tokens = sampled_tokens([*batch.trained, *batch.unused])
        progress.counts["trained_episodes"] += trained
        progress.counts["replaced_episodes"] += unused
        progress.counts["total_sampled_tokens"] += tokens
        progress.counts["skipped_updates"] += result.skipped
        row = reward_rates(batch.drawn) | batch_shape(batch, progress.step - 1) | asdict(result)
        row["update_started"], row["update_ended"] = span
        seconds = time.monotonic() - self._zero - progress.seconds
        row["episodes_per_second"] = (trained + unused) / seconds
        row["sampled_tokens_per_second"] = tokens / seconds
        self._updates_without_signal = 0 if row["signal_rate"] else self._updates_without_signal + 1
        self._record(row | self._breakdown(batch))

    def _breakdown(self, batch: Batch) -> Row:
        parts = batch_seconds(batch, self.queues.share(batch.seconds))
        cpu = round(statistics.fmean(group.worker_cpu for group in batch.drawn), 3)
        self._recent.append(Spent(self._attempt.progress.step, dict(self._spent), parts, cpu))
        finding = diagnose(self._recent, synchronous=not self._staleness)
        return {"batch_seconds_by_part": parts, "worker_cpu": cpu, **asdict(finding)}

    def record_evaluation(self, held_out: Evaluated) -> None:
        """The update's row is already written, perhaps by an earlier attempt. Watchers see it again."""
        figures = _evaluation_figures(held_out) | {"eval_attempt": self._attempt.number}
        self._show(self._attempt.amend_metrics(figures))

    def _record(self, figures: Row) -> None:
        progress = self._attempt.progress
        self._recorded_step = progress.step
        progress.seconds = round(time.monotonic() - self._zero, 3)
        row = {
            "step": progress.step,
            "seconds": progress.seconds,
            **figures,
            "seconds_by_activity": {name: round(self._spent.pop(name, 0), 3) for name in get_args(Activity)},
            "attempt": self._attempt.number,
            "weights_version": self._replicas.version,
            "probe_gap": self._replicas.probe_gap,
            "probe_drift": self._probe_drift,
            **{name: progress.counts[name] for name in COUNTS},
        }
        self._attempt.append_metrics(row)
        self._show(row)

    def _show(self, row: Row) -> None:
        for watcher in self._watchers:
            watcher(row)


def _evaluation_figures(held_out: Evaluated) -> Row:
    return {
        "eval_pass_rate": pass_rate(held_out.groups),
        **game_rates((group.verdict for group in held_out.groups), prefix="eval_"),
        "eval_fingerprint": held_out.fingerprint,
        "evaluation": msgspec.to_builtins(held_out.scores),
    }
