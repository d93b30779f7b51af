"""metrics.jsonl, as the run itself reads and writes it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from leanagentrl.durable import write_whole
from leanagentrl.errors import InputError

METRICS_FILE = "metrics.jsonl"


class Recorded(Struct):
    """What a restart needs of a row."""

    step: int
    eval_pass_rate: float | None = None
    evaluation: dict[str, Any] = {}
    trained_episodes: int = 0
    sampled_tokens: float = 0
    monte_carlo_tokens: float = 0


def recorded_rows(root: Path) -> list[tuple[bytes, Recorded]]:
    """Each with its line."""
    path, rows = root / METRICS_FILE, []
    # What follows the last newline was cut off in the middle.
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            rows += [(line, msgspec.json.decode(line, type=Recorded))] if line.strip() else []
        except ValueError as error:
            raise InputError(f"{path}:{number} is damaged: {error}; mend that line, or remove it") from None
    return rows


def last_row(root: Path) -> dict[str, Any]:
    """Empty if there is none."""
    rows = recorded_rows(root)
    return msgspec.json.decode(rows[-1][0], type=dict[str, Any]) if rows else {}


def append_row(root: Path, row: dict[str, Any]) -> None:
    with (root / METRICS_FILE).open("ab") as file:
        file.write(msgspec.json.encode(row) + b"\n")
        file.flush()
        os.fsync(file.fileno())


def amend_last_row(root: Path, figures: dict[str, Any]) -> dict[str, Any]:
    *earlier, last = (line for line, _ in recorded_rows(root))
    row: dict[str, Any] = msgspec.json.decode(last) | figures
    rewrite_rows(root, [*earlier, msgspec.json.encode(row)])
    return row


def rewrite_rows(root: Path, lines: Iterable[bytes]) -> None:
    write_whole(root / METRICS_FILE, b"".join(line + b"\n" for line in lines))
