"""Made-up inputs for commands.py. Each function fills an empty folder, and gives the path to name."""

import asyncio
import json
import shutil
from itertools import cycle, islice
from pathlib import Path
from random import Random

import msgspec
from tasks import TASK

from leanagentrl.audit.examples import SHIPPED
from leanagentrl.credit.estimators import advantages
from leanagentrl.episode.journal import GroupRecord
from leanagentrl.episode.records import Call, Episode, Evidence, Step, Turn, shell
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.games.builtin.tic_tac_toe import TicTacToe
from leanagentrl.run.attempt import Attempt
from leanagentrl.spec.job import Job
from leanagentrl.verifier.pool import LeanPool

GROUP = 8
WORKFLOW = {
    "checks": {"built": "test -f built", "tested": "test -f tested"},
    "stages": [{"name": "build", "ensures": ["built"]}, {"name": "test", "ensures": ["tested"]}],
}
JOB = Job.model_validate(
    {
        "apiVersion": "leanagentrl.io/v1alpha1",
        "kind": "LeanAgentRLJob",
        "metadata": {"name": "made-up"},
        "spec": {
            "model": {"name": "model"},
            "tasks": {"train": [{"path": "tasks"}]},
            "workflow": {"custom": WORKFLOW},
            "training": {"tasksPerUpdate": 1},
        },
    }
)


def write_tasks(folder: Path, tasks: int) -> Path:
    files = {name: content for name, content in TASK.items() if not name.endswith("Dockerfile")} | {
        "environment/file-{n}": "{n}\n",
        "solution/solve.sh": "mkdir folder-{n}; cp file-{n} folder-{n}\n",
        "tests/test.sh": "cmp file-{n} folder-{n}/file-{n}; echo $((! $?)) >/logs/verifier/reward.txt\n",
    }
    for number in range(tasks):
        for name, content in files.items():
            path = folder / f"task-{number}" / name.format(n=number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content.format(n=number))
    return folder


def write_job(folder: Path, size: int) -> Path:
    """With that many tasks, and as many rollout workers."""
    write_tasks(folder / "tasks", size)
    (folder / "model").mkdir()
    (folder / "model" / "config.json").write_text("{}")
    document = JOB.document()
    document["spec"]["rollout"]["replicas"] = size
    (folder / "job.yaml").write_text(json.dumps(document))
    return folder / "job.yaml"


def write_labels(folder: Path, episodes: int) -> Path:
    for number, file in enumerate(islice(cycle(sorted(SHIPPED.glob("*.yaml"))), episodes)):
        shutil.copy(file, folder / f"{number}.yaml")
    return folder


def write_run(folder: Path, updates: int, steps: int = 30) -> Path:
    """Each update has one group."""
    spec, workflow = JOB.spec, JOB.spec.workflow.chosen
    episodes = [_episode(steps, passed=number % 2 == 0) for number in range(GROUP)]

    async def score() -> GroupVerdict:
        async with LeanPool(1) as pool:
            return await pool.score(episodes, workflow, spec.rewards)

    verdict = asyncio.run(score())
    paid, terms = advantages(verdict, spec.training), (workflow.document(), spec.rewards.document())
    return _journal(folder, [GroupRecord("task", 0, 1, [0], episodes, verdict, paid, "", *terms)] * updates)


def write_group(folder: Path, steps: int) -> Path:
    return next(write_run(folder, 1, steps).glob("episodes/1/*.json"))


def write_game_run(folder: Path, groups: int) -> Path:
    """Of Tic-Tac-Toe, played at random."""
    game, random = TicTacToe(), Random(0)

    def played() -> Episode:
        state, steps = game.start(random), []
        while (passed := game.outcome(state)) is None:
            move = game.read(reply := random.choice(game.replies(state)))
            steps.append(Step(reply, Evidence(), turn=Turn(state, game.prompt(state), move, True)))
            state = game.play(state, move)
        return Episode(steps, passed, "game-over")

    unjudged, source = GroupVerdict(True, []), {"builtin": "tic-tac-toe"}
    batches = ([played() for _ in range(GROUP)] for _ in range(groups))
    return _journal(
        folder, [GroupRecord("game", 0, 1, [0], each, unjudged, [], game=source) for each in batches]
    )


def _episode(length: int, passed: bool) -> Episode:
    def step(index: int) -> Step:
        call = Call(shell(f"grep -n 'case {index}' src/m{index}.py | head"), f"{index}: found\n" * 40, 0)
        checks = {"built": index >= length // 2, "tested": passed and index == length - 1}
        return Step("I look further.", Evidence([call], checks, []))

    return Episode(list(map(step, range(length))), passed, "steps", {"built": False, "tested": False})


def _journal(folder: Path, records: list[GroupRecord]) -> Path:
    attempt = Attempt(folder, JOB)
    for update, record in enumerate(records, 1):
        attempt.group_path("episodes", f"{update:06d}-0").write_bytes(msgspec.json.encode(record))
        figures = {"pass_rate": 0.5, "total_sampled_tokens": 1000 * update}
        attempt.append_metrics({"step": update, "seconds": update, "attempt": attempt.number} | figures)
    return folder
