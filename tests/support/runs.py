"""A job whose model's tokens are whole commands, and `larl run` as a process."""

import itertools
import json
import signal
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from leanagentrl.run.order import TaskOrder
from tests.support.jobs import job_document
from tests.support.models import command_tokenizer, write_model

LARL = Path(sys.executable).with_name("larl")
COMMANDS = ["mkdir d", "cp f d", "rm f", "ls", "true", "pwd", "echo done"]
NAMES = [f"chore-{index}" for index in range(5)]
UPDATES = 40
TASK = {
    "task.toml": 'version = "1.0"',
    "instruction.md": "Make d, and copy f into it.",
    "environment/f": "text",
    "tests/test.sh": "[ -f d/f ]; echo $((! $?)) >/logs/verifier/reward.txt",
    "workflow.yaml": """
checks: {made: test -d d, copied: test -f d/f}
stages: [{name: make, ensures: [made]}, {name: copy, ensures: [copied]}]
""",
}


def write_task(folder, test=TASK["tests/test.sh"]):
    for file, content in (TASK | {"tests/test.sh": test}).items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(content)
    return folder


def drawn_name(draw):
    """Of the task that a job over NAMES draws, at the default seed."""
    return TaskOrder([SimpleNamespace(name=name, weight=None) for name in NAMES], seed=0).task(draw).name


def write_job(folder):
    write_model(folder / "model", command_tokenizer(COMMANDS))
    for name in NAMES:
        write_task(folder / "tasks" / name)
    document = job_document(
        tasks={"train": [{"path": "tasks"}], "eval": [{"path": "tasks"}]},
        agent={"actions": "command", "maxSteps": 2, "maxReplyTokens": 1},
        training={
            "updates": UPDATES,
            "tasksPerUpdate": 2,
            "groupSize": 8,
            "learningRate": 5e-3,
            "replacements": 0,
        },
        evaluation={"episodesPerTask": 4, "temperature": 0.3},
        checkpoints={"everySeconds": 2},
    )
    (folder / "job.yaml").write_text(json.dumps(document))
    return folder / "job.yaml"


class Run:
    def __init__(self, manifest, directory, *settings, command="run"):
        self.command = [
            LARL,
            command,
            manifest,
            "--dir",
            directory,
            *(f"--set=spec.{each}" for each in settings),
        ]
        self.directory = directory
        self.log = directory.with_suffix(".log")

    @contextmanager
    def started(self, *options):
        """On leaving, the run has ended, and so must all that it started."""
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [*self.command, *options], stdout=log, stderr=log, preexec_fn=heed_ctrl_c
            )
        self.descendants = set()
        try:
            yield self
            self.until(lambda: self.process.poll() is not None)
            self.until(lambda: not any(map(is_alive, self.descendants)), seconds=30)
        finally:
            for process in filter(is_alive, [self.process, *self.descendants]):
                process.kill()

    def until(self, condition, seconds=300):
        deadline, polls = time.monotonic() + seconds, itertools.count()
        while not condition():
            assert time.monotonic() < deadline, self.log.read_text()
            if next(polls) % 5 == 0:  # At every poll, it would take a tenth of a core from the run.
                self.note_descendants()
            time.sleep(0.1)
        self.note_descendants()

    def note_descendants(self):
        with suppress(psutil.Error):
            self.descendants.update(self.process.children(recursive=True))
        return self.descendants

    def reach(self, condition):
        self.until(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def rows(self):
        return read_rows(self.directory)

    def checkpoint(self):
        return max((int(folder.name) for folder in self.directory.glob("checkpoints/*")), default=0)

    def child(self, title):
        return next(each for each in self.process.children(recursive=True) if title in command_line(each))


def read_rows(directory):
    with suppress(FileNotFoundError):
        return list(map(json.loads, (directory / "metrics.jsonl").read_text().split("\n")[:-1]))
    return []


def heed_ctrl_c():
    """A shell starts its background jobs, and so perhaps these tests, with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def command_line(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""
