"""The rows of metrics.jsonl, and the charts that are drawn from them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct

from leanagentrl.errors import InputError
from leanagentrl.report.content import Chart, Line


class Row(Struct, frozen=True):
    step: int
    attempt: int
    seconds: float
    skipped: bool = False
    trained_episodes: int = 0
    rolled_back_episodes: int = 0
    failed_groups: int = 0
    skipped_updates: int = 0
    unusable_plans: int = 0
    refused_plans: int = 0
    refused_quotes: int = 0
    unknown_visits: int = 0
    fallback_groups: int = 0
    judge_calls: int = 0
    judge_prompt_tokens: int = 0
    pass_rate: float | None = None
    eval_pass_rate: float | None = None
    eval_attempt: int | None = None
    beta_rate: float | None = None
    gamma_rate: float | None = None
    valid_rate: float | None = None
    eval_valid_rate: float | None = None
    completion_rate: float | None = None
    eval_completion_rate: float | None = None
    sampled_tokens: float = 0
    monte_carlo_tokens: float = 0
    total_sampled_tokens: int | None = None
    beta_rate_by_stage: dict[str, float] = {}
    gamma_rate_by_rule: dict[str, float] = {}
    ending_rate_by_cause: dict[str, float] = {}
    gate_open_rate: float | None = None
    signal_rate: float | None = None
    entropy: float | None = None
    grad_norm: float | None = None
    kl: float | None = None
    reference_kl: float | None = None
    episode_steps: float | None = None
    episode_tokens: float | None = None
    update_started: float = 0.0
    update_ended: float = 0.0


def read_rows(path: Path) -> list[Row]:
    rows = []
    # What follows the last newline is still being written, or was cut off.
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else [], 1):
        try:
            rows.append(msgspec.json.decode(line, type=Row))
        except ValueError as error:
            raise InputError(f"{path}, line {number}, is damaged: {error}; remove that line") from None
    return rows


def reward_charts(rows: Sequence[Row]) -> list[Chart]:
    # Step 0 has no batch: its rates are the held-out tasks', and belong on no training curve.
    trained = [row for row in rows if row.step]

    def both(field: str) -> list[Line]:
        return [_line("training", trained, field), _line("held-out", rows, f"eval_{field}")]

    beta, gamma = _lines(trained, "beta_rate_by_stage"), _lines(trained, "gamma_rate_by_rule")
    alpha = _chart("α: passed", "Share of episodes", both("pass_rate"), share=True)
    games = [
        _chart("Oracle-valid", "Share of moves", both("valid_rate"), share=True),
        _chart("Completion", "Share of a game that was done", both("completion_rate"), share=True),
    ]
    shells = [
        _chart("β by stage", "Share met in training; never reached counts as failed", beta, share=True),
        _chart("γ by rule", "Share of training steps penalised; lower is better", gamma, share=True),
    ]
    return [
        alpha,
        *(chart for chart in games if chart.series),
        *([] if _only_games(trained or rows) else shells),
    ]


def training_charts(rows: Sequence[Row]) -> list[Chart]:
    trained = [row for row in rows if row.step]
    gated = [] if _only_games(trained) else trained
    signal = [_line("advantage", trained, "signal_rate"), _line("gate open", gated, "gate_open_rate")]
    kl = [_line("sampler", trained, "kl"), _line("reference", trained, "reference_kl")]
    seconds = [
        ("in all", [(row.step, row.seconds - before.seconds) for before, row in pairwise(rows)]),
        ("learner", [(row.step, row.update_ended - row.update_started) for row in trained]),
    ]
    plans = _gains(rows, {"unusable": "unusable_plans", "refused": "refused_plans"})
    judging = _gains(
        rows,
        {
            "refused quotes": "refused_quotes",
            "unknown visits": "unknown_visits",
            "groups on α": "fallback_groups",
        },
    )
    charts = [
        _chart("Signal", "Episodes with an advantage; open gates", signal, share=True),
        _chart("Plans", "Episodes that went on without one", plans),
        _chart("Judging", "Since the update before; lower is better", judging),
        _chart("Judge calls", "Since the update before", _gains(rows, {"calls": "judge_calls"})),
        _chart("Entropy", "Of a sampled token", [_line("mean", trained, "entropy")]),
        _chart("Gradient norm", "Before clipping", [_line("norm", trained, "grad_norm")]),
        _chart("KL", "Between the learner and other weights", kl),
        _chart("Endings", "Why episodes ended", _lines(trained, "ending_rate_by_cause"), share=True),
        _chart("Steps", "Of an episode", [_line("mean", trained, "episode_steps")]),
        _chart("Tokens", "Of an episode", [_line("mean", trained, "episode_tokens")]),
        _chart("Seconds", "Of an update", seconds),
    ]
    return [chart for chart in charts if chart.series]


def _only_games(rows: Sequence[Row]) -> bool:
    return all(row.valid_rate is not None and row.beta_rate is None and not row.gamma_rate for row in rows)


def _chart(title: str, caption: str, lines: list[Line], share: bool = False) -> Chart:
    return Chart(title, caption, "share" if share else "number", [line for line in lines if line[1]])


def _line(name: str, rows: Sequence[Row], field: str) -> Line:
    return name, [(row.step, value) for row in rows if (value := getattr(row, field)) is not None]


def _gains(rows: Sequence[Row], counters: dict[str, str]) -> list[Line]:
    """What each update added to the run's counters. One that never rose has no line."""
    return [
        (
            name,
            [
                (row.step, getattr(row, field) - getattr(before, field))
                for before, row in pairwise([Row(0, 0, 0), *rows])
                if row.step
            ],
        )
        for name, field in counters.items()
        if getattr(rows[-1], field)
    ]


def _lines(rows: Sequence[Row], field: str) -> list[Line]:
    points = defaultdict(list)
    for row in rows:
        for name, value in getattr(row, field).items():
            points[name].append((row.step, value))
    return list(points.items())
