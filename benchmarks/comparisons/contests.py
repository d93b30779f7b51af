"""What is compared with what. In a contest, arms differ in their rewards and in nothing else."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.comparisons.chores import FILE_CHORES, LOG_CHORES, Family

SEEDS = (0, 1, 2)
LEARNING_RATES = (3e-4, 1e-3)
GROUP_SIZE = 8
_SIDE = "{{ prompt.split()[2] }} "
_SENTENCE = "{{ prompt | replace(',', '') }}"
# Each cell is one word, of its number and its mark. So small a model is slow to learn to count places.
_BOARD = (
    r"{% for mark in prompt.split('\n\n')[-1].split() if mark != 'row' and ':' not in mark %}"
    "{{ loop.index }}:{{ mark }} {% endfor %}"
)


@dataclass(frozen=True)
class Arm:
    name: str
    label: str
    training: dict[str, Any]
    rewards: dict[str, bool] = field(default_factory=dict)
    simulations: int | None = None
    cost: int = 1
    """Roughly how many times the usual tokens an update takes. It gets as many times fewer updates."""


@dataclass(frozen=True)
class Contest:
    name: str
    arms: tuple[Arm, ...]
    """The first is paid for the outcome alone."""
    updates: int
    tasks_per_update: int
    imitation_updates: int
    shown: str
    """What the model sees of the prompt, in Jinja. It could not read a game's rules."""
    family: Family | None = None
    game: dict[str, Any] = field(default_factory=dict)
    """The settings of the built-in game of this name, where there is no family."""
    evaluations: int = 4
    """After the one at the start."""


_SHELL_ARMS = (
    Arm("outcome", "α alone", {"estimator": "outcome"}),
    Arm("beta", "α and β", {"estimator": "stage"}, {"gamma": False}),
    Arm("stage", "α, β and γ", {"estimator": "stage"}),
    Arm("summed", "the same, summed", {"estimator": "summed"}),
)
_GAME_ARMS = (
    Arm("outcome", "outcome", {"estimator": "outcome"}),
    Arm("turn", "turn", {"estimator": "turn"}),
    Arm("monte-carlo", "monte-carlo", {"estimator": "monte-carlo", "monteCarloRollouts": 2}, cost=4),
)
_SEARCH_ARMS = tuple(
    Arm(f"search-{count}", f"turn, {count:,} simulations", {"estimator": "turn"}, simulations=count)
    for count in (100, 1000, 10_000)
)

CONTESTS = (
    Contest("tic-tac-toe", _GAME_ARMS + _SEARCH_ARMS, 32, 8, 1500, _SIDE + _BOARD),
    Contest("sudoku", _GAME_ARMS, 32, 6, 1200, _BOARD, game={"size": 4, "blanks": 5}),
    Contest("minesweeper", _GAME_ARMS, 32, 6, 1200, _BOARD, game={"size": 4, "mines": 2}),
    Contest("file-chores", _SHELL_ARMS, 24, 3, 500, _SENTENCE, FILE_CHORES),
    Contest("log-chores", _SHELL_ARMS, 24, 3, 800, _SENTENCE, LOG_CHORES, evaluations=3),
)
