"""Games in a manifest."""

import logging

import pytest
from pydantic import ValidationError

from leanagentrl.errors import InputError
from leanagentrl.run.checks import check_with_lean, load_tasks
from leanagentrl.run.survey import Survey
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml
from leanagentrl.verifier.pool import LeanPool
from tests.support.jobs import REPOSITORY, make_job

EXAMPLES = REPOSITORY / "examples" / "games"
SUDOKU = {"game": {"builtin": "sudoku", "instances": 2}}


@pytest.mark.parametrize("name", ["nim", "tic-tac-toe", "sudoku", "minesweeper"])
def test_the_examples_are_valid_and_need_no_sandbox(name, tmp_path, caplog):
    spec = read_yaml(EXAMPLES / f"{name}.yaml", Job).spec
    with caplog.at_level(logging.WARNING):
        train, held_out = load_tasks(spec, EXAMPLES, tmp_path)
    check_with_lean(spec, train + held_out, lambda: LeanPool(1))
    assert {(task.held_out, *task.every_needs) for task in train} == {(False,)}
    assert {task.held_out for task in held_out} == {True}
    assert len({task.digest for task in train + held_out}) == len(train + held_out)
    assert not caplog.text
    assert "is a game" in Survey(EXAMPLES / f"{name}.yaml", None).notes[0]


def test_a_game_has_no_rewards_to_sum(tmp_path):
    job = make_job(tasks={"train": [SUDOKU]}, training={"estimator": "summed"})
    with pytest.raises(InputError, match="summed adds up β and γ, which games lack"):
        load_tasks(job.spec, tmp_path, tmp_path)


@pytest.mark.parametrize("estimator", ["turn", "monte-carlo"])
def test_shell_tasks_are_not_trained_on_with_a_games_estimator(estimator, tmp_path):
    job = make_job(tasks={"train": [SUDOKU, {"path": "tasks"}]}, training={"estimator": estimator})
    with pytest.raises(InputError, match=f"spec.training.estimator: {estimator} is for games"):
        load_tasks(job.spec, tmp_path, tmp_path)


def test_a_games_mistake_names_its_source(tmp_path):
    job = make_job(tasks={"train": [SUDOKU, {"game": {"builtin": "sudoku", "settings": {"size": 5}}}]})
    with pytest.raises(InputError, match=r"^spec.tasks.train\[1\]: game.settings: size: [^\n]*$"):
        load_tasks(job.spec, tmp_path, tmp_path)
    with pytest.raises(ValidationError, match=r"set game\.instances"):
        make_job(tasks={"train": [SUDOKU | {"exclude": ["sudoku-1"]}]})
