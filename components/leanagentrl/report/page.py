"""Renders a report as one HTML file that needs nothing else."""

import base64
import hashlib
from dataclasses import replace
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from leanagentrl.errors import InputError
from leanagentrl.report.content import (
    ILLEGAL,
    NO_MOVE,
    NO_STEP,
    NOT_EARNED,
    NOT_VALID,
    REFUSED,
    UNKNOWN,
    Report,
)
from leanagentrl.report.embedding import embed, script_json

SCRIPTS = ("dom.js", "charts.js", "stages.js", "turns.js", "transcript.js", "episodes.js")


def only_task(report: Report, text: str) -> Report:
    """Keeps the episodes whose task has `text` in its name."""
    note = f"Only tasks with “{text}” in their name are counted and listed."
    batches = [
        replace(batch, entries=entries, notes=[*batch.notes, note])
        for batch in report.batches
        if (entries := [entry for entry in batch.entries if text in entry.summary.task])
    ]
    if not batches:
        read = "; ".join(batch.title for batch in report.batches)
        raise InputError(f"--task {text}: no task has that in its name, in: {read}")
    return replace(report, batches=batches)


def render(report: Report, budget: int) -> str:
    transcripts = embed(report.batches, budget)
    data = {
        "rewardCharts": report.reward_charts,
        "trainingCharts": report.training_charts,
        "axis": report.axis,
        "reasons": {"noStep": NO_STEP, "notEarned": NOT_EARNED, "unknown": UNKNOWN, "refused": REFUSED},
        "moves": {"none": NO_MOVE, "illegal": ILLEGAL, "notValid": NOT_VALID},
        "batches": [
            {
                "title": batch.title,
                "update": batch.update,
                "notes": batch.notes,
                "episodes": [entry.summary for entry in batch.entries],
            }
            for batch in report.batches
        ],
    }
    style, script = _asset("page.css"), "\n".join(map(_asset, SCRIPTS))
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(_asset("page.html")).render(
        report=report,
        budget=budget,
        listed=sum(len(batch.entries) for batch in report.batches),
        data=script_json(data).decode(),
        transcripts={place: transcript.decode() for place, transcript in transcripts.items()},
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}",
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    """The content security policy's name for this very style or script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
