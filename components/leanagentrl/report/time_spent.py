"""The report's account of where a run's time went."""

from collections.abc import Callable, Sequence

import msgspec

from leanagentrl.report.content import Chart
from leanagentrl.run.breakdown import Spent

_NAMES = {"sampling_queue": "sampling", "rollouts": "waiting for episodes"}
"""A chart has room for eight lines."""


def timed_updates(metrics: bytes) -> list[Spent]:
    """Those of earlier releases have no breakdown."""
    rows = msgspec.json.Decoder(Spent).decode_lines(metrics.rpartition(b"\n")[0])
    return [row for row in rows if row.batch_seconds_by_part]


def time_charts(rows: Sequence[Spent]) -> list[Chart]:
    def chart(title: str, caption: str, seconds: Callable[[Spent], dict[str, float]]) -> Chart:
        lines: dict[str, dict[int, float]] = {}
        for row in rows:
            for part, value in seconds(row).items():
                line = lines.setdefault(_NAMES.get(part, part).replace("_", " "), {})
                line[row.step] = line.get(row.step, 0) + value
        series = [(name, list(line.items())) for name, line in lines.items() if any(line.values())]
        return Chart(title, caption, "number", series)

    charts = [
        chart("The learner's time", "Seconds since the update before", lambda row: row.seconds_by_activity),
        chart(
            "A batch's time", "Seconds that its mean episode waited", lambda row: row.batch_seconds_by_part
        ),
    ]
    return [each for each in charts if each.series]
