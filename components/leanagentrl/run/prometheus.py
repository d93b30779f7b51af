"""The latest metrics over HTTP: for Prometheus, and in brief for the operator."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import get_args
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from msgspec.structs import asdict
from prometheus_client import CollectorRegistry, Metric, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from leanagentrl.run.breakdown import Role
from leanagentrl.run.recorder import COUNTS, Row
from leanagentrl.run.scores import Scores, read_scores
from leanagentrl.spec.progress import PROGRESS_PATH, Progress

# Each task may name its stages as it likes, and every label value is a time series.
MAX_LABEL_VALUES = 32

GAUGES = {
    "step": "Updates done.",
    "pass_rate": "α: the share of the batch's episodes that passed.",
    "beta_rate": "β: the share of the batch's stages whose postcondition held.",
    "gamma_rate": "γ: the share of the batch's steps that were penalised.",
    "beta_rate_by_stage": "β for each stage.",
    "gamma_rate_by_rule": "The share of the batch's steps on which each γ rule fired.",
    "eval_pass_rate": "The pass rate in the latest run of the held-out tasks.",
    "valid_rate": "The share of the moves in the batch's games that the oracle takes for valid.",
    "eval_valid_rate": "The same in the latest run of the held-out games.",
    "completion_rate": "The mean share of a game that the batch's episodes got done.",
    "eval_completion_rate": "The same in the latest run of the held-out games.",
    "monte_carlo_tokens": "Tokens sampled by Monte Carlo rollouts, for each of the batch's games.",
    "gate_open_rate": "The share of groups in which β and γ counted.",
    "signal_rate": "The share of episodes with any advantage.",
    "drawn_signal_rate": "The same before any group was replaced.",
    "ending_rate_by_cause": "The share of episodes that ended for each cause.",
    "episode_steps": "Mean steps in an episode.",
    "episode_tokens": "Mean tokens in an episode, context included.",
    "sampled_tokens": "Mean sampled tokens in an episode.",
    "staleness_mean": "Mean updates by which a group's oldest token lagged.",
    "staleness_max": "The most updates by which a trained token lagged.",
    "loss": "The loss of the latest update.",
    "entropy": "Mean entropy of the policy at sampled tokens, in nats.",
    "kl": "KL from the weights that sampled the batch to the learner's, in nats a token.",
    "reference_kl": "KL from the learner's weights to the starting model, in nats a token.",
    "clip_fraction": "The share of tokens whose ratio was clipped.",
    "grad_norm": "The gradient's norm before clipping.",
    "logprob_gap": "Mean distance of the sampler's log-probabilities from the learner's, on equal weights.",
    "probe_gap": "The worst replica's distance from the learner on the probe text, in nats a token.",
    "weights_version": "The oldest weights version being served.",
    "logprob_tolerance": "The job's bound on those two distances.",
    "episodes_per_second": "The latest batch's episodes, over the time since the update before.",
    "sampled_tokens_per_second": "The same for its sampled tokens.",
    "seconds_by_activity": "What the loop did, or waited for, since the update before.",
    "batch_seconds_by_part": "What the batch's mean episode waited for, until the batch was whole.",
    "worker_cpu": "The share of a core that a rollout worker used, of the one that it can.",
    "learner_idle": "The share of the last few updates' time in which the learner waited for episodes.",
    "bottleneck_by_role": "1 for the role that holds the run back.",
    "updates_without_signal": "The latest updates in a row in which no episode had an advantage.",
    "checkpoint": "The update that a restart would begin from.",
    "attempt": "Starts of this run.",
}

EVALUATION_GAUGES = {
    "mean": "mean@k on the held-out tasks, and the bounds of its 95% interval.",
    "pass_at": "pass@k on the held-out tasks, and the bounds of its 95% interval.",
    "beta_rate": "β on the held-out tasks.",
    "gamma_rate": "γ on the held-out tasks.",
    "tasks": "Held-out tasks that ran.",
    "failed_tasks": "Held-out tasks that a failure of ours kept from running. They are in no rate.",
    "retried_episodes": "Held-out episodes that a failure of ours made start over.",
}

log = logging.getLogger(__name__)


class LatestRow(Collector):
    def __init__(self) -> None:
        self._row: Row = {}
        self._label_values: dict[str, list[str]] = {}
        self._now: Callable[[], Row] = dict

    def follow(self, now: Callable[[], Row]) -> None:
        self._now = now

    def progress(self) -> Progress:
        return Progress.of(self._row | self._now())

    def __call__(self, row: Row) -> None:
        # A figure that this row lacks, such as the held-out pass rate, keeps its last value.
        self._row = self._row | {name: value for name, value in row.items() if value is not None}

    def collect(self) -> Iterator[Metric]:
        row = self._row | self._now()
        if "bottleneck" in row:
            row["bottleneck_by_role"] = {role: int(role == row["bottleneck"]) for role in get_args(Role)}
        for name, description in GAUGES.items():
            if isinstance(row.get(name), dict):
                yield self._labelled(name, description, row[name])
            elif name in row:
                yield GaugeMetricFamily(f"larl_{name}", description, row[name])
        if scores := read_scores(row):
            yield from _evaluation(scores)
        for name in COUNTS:
            description = f"{name.replace('_', ' ').capitalize()} in this run."
            yield CounterMetricFamily(f"larl_{name}", description, row.get(name, 0))

    def _labelled(self, name: str, description: str, values: dict[str, float]) -> Metric:
        known = self._label_values.setdefault(name, [])
        known += [label for label in values if label not in known][: MAX_LABEL_VALUES - len(known)]
        family = GaugeMetricFamily(f"larl_{name}", description, labels=[name.rpartition("_by_")[2]])
        for label in known:
            if label in values:
                family.add_metric([label], values[label])
        return family


def _evaluation(whole: Scores) -> Iterable[Metric]:
    """The series with no `source` are of all the tasks."""
    families = {
        name: GaugeMetricFamily(f"larl_eval_{name}", said) for name, said in EVALUATION_GAUGES.items()
    }

    def add(name: str, value: float | None, **labels: str) -> None:
        if value is not None:
            families[name].add_sample(f"larl_eval_{name}", {k: v for k, v in labels.items() if v}, value)

    for source, scores in {"": whole, **whole.by_source}.items():
        for name in ("beta_rate", "gamma_rate", "tasks", "retried_episodes"):
            add(name, getattr(scores, name), source=source)
        add("failed_tasks", len(scores.failed_tasks), source=source)
        estimates = [("pass_at", k, each) for k, each in scores.pass_at.items()]
        for name, k, estimate in [("mean", str(scores.episodes_per_task), scores.mean), *estimates]:
            for bound, value in asdict(estimate).items() if estimate else ():
                add(name, value, source=source, k=k, bound=bound)
    return families.values()


class _QuietHandler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serve_metrics(host: str, port: int) -> Iterator[LatestRow]:
    latest, registry = LatestRow(), CollectorRegistry()
    registry.register(latest)
    metrics = make_wsgi_app(registry)

    def answer(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] != PROGRESS_PATH:
            return list(metrics(request, start))
        start("200 OK", [("Content-Type", "application/json")])
        return [latest.progress().model_dump_json(exclude_none=True).encode()]

    try:
        server = make_server(host, port, answer, ThreadingWSGIServer, _QuietHandler)
    except OSError:
        # A second run on one machine should not fail for want of a port.
        server = make_server(host, 0, answer, ThreadingWSGIServer, _QuietHandler)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    log.info("Metrics are at http://%s:%d/metrics", host, server.server_port)
    try:
        yield latest
    finally:
        server.shutdown()
        server.server_close()
