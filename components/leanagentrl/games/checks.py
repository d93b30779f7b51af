"""What is checked of a job's games before it runs."""

from collections.abc import Sequence

from leanagentrl.errors import InputError
from leanagentrl.games.loading import blaming_the_game, load_game
from leanagentrl.games.oracle import validity
from leanagentrl.games.position import frozen
from leanagentrl.games.tasks import GameTask
from leanagentrl.spec.job import JobSpec
from leanagentrl.tasks.task import Task
from leanagentrl.verifier.base import Question, Verifier


def check_method_suits(spec: JobSpec) -> None:
    estimator, sources = spec.training.estimator, spec.tasks.train + spec.tasks.eval
    if estimator in ("turn", "monte-carlo") and not all(source.game for source in spec.tasks.train):
        raise InputError(
            f"spec.training.estimator: {estimator} is for games, and spec.tasks.train has other tasks; "
            "use stage or outcome"
        )
    if estimator == "summed" and any(source.game for source in spec.tasks.train):
        raise InputError(
            "spec.training.estimator: summed adds up β and γ, which games lack; use turn or outcome"
        )
    if spec.harness and all(source.game for source in sources):
        raise InputError("spec.harness: a harness plays no games, and the job has no other tasks; remove it")


async def check_oracles(tasks: Sequence[Task], verifier: Verifier) -> None:
    """That each game's verifier exists, and can read a start and its moves."""
    for task in {id(task.game): task for task in tasks if isinstance(task, GameTask)}.values():
        try:
            await _check_oracle(task, verifier)
        except InputError as error:
            raise InputError(f"{task.folder}: {error}") from None


async def _check_oracle(task: GameTask, verifier: Verifier) -> None:
    game = load_game(task.game)
    with blaming_the_game():
        start = task.start(game)
        if oracle := game.lean_oracle(start.state):
            await verifier.consult([Question(oracle[0], frozen(oracle[1]), [])])
        await validity(game, [(start, game.read(reply)) for reply in game.replies(start.state)], verifier)
