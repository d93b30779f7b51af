import itertools
import math
import random
import statistics

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry
from rich.console import Console

from leanagentrl.cli.live import LiveView
from leanagentrl.cli.score_table import show_scores
from leanagentrl.episode.journal import GroupSummary
from leanagentrl.episode.verdicts import GroupVerdict, StepVerdict, Verdict, Visit
from leanagentrl.run.prometheus import LatestRow
from leanagentrl.run.scores import Outcome, estimate, pass_at, scores_of
from tests.support.jobs import make_job


def outcome(source, passes):
    verdicts = [Verdict(a, [Visit("work", a)], [StepVerdict(0, min(a, 0), [], 0)]) for a in passes]
    return Outcome("task", source, GroupSummary([], [], GroupVerdict(True, verdicts), ["steps"] * 2, 1))


OUTCOMES = [outcome("a", [1, 1]), outcome("a", [1, -1]), outcome("[b]\x1b", [-1, -1])]
ROW = {"evaluation": msgspec.to_builtins(scores_of([*OUTCOMES, Outcome("lost", "c", None, "no image")], 2))}


@pytest.mark.parametrize(("passed", "k"), [(0, 6), (1, 1), (1, 6), (2, 3), (3, 2), (4, 3), (6, 1)])
def test_pass_at_k_is_the_share_of_all_draws_of_k_episodes_that_hold_a_pass(passed, k):
    draws = itertools.combinations([True] * passed + [False] * (6 - passed), k)
    assert pass_at(k, passed, 6) == pytest.approx(statistics.fmean(map(any, draws)))


@pytest.mark.parametrize("tasks", [5, 30, 200])
@pytest.mark.parametrize(("a", "b"), [(0.1, 0.15), (0.05, 1), (2, 3)], ids=["all or none", "hard", "alike"])
def test_the_interval_covers_the_truth_though_a_tasks_episodes_agree(tasks, a, b):
    draw = random.Random(0)
    truth, covered, covered_by_episodes = a / (a + b), 0, 0
    for _ in range(400):
        chances = [draw.betavariate(a, b) for _ in range(tasks)]
        episodes = [[draw.random() < chance for _ in range(8)] for chance in chances]
        ours, naive = estimate([sum(each) / 8 for each in episodes]), estimate([*itertools.chain(*episodes)])
        covered += ours.low <= truth <= ours.high
        covered_by_episodes += naive.low <= truth <= naive.high
    assert covered / 400 >= 0.92
    assert covered_by_episodes < covered


def test_with_one_episode_a_task_the_interval_is_agresti_and_coulls():
    count, centre = 100 + 1.96**2, (30 + 1.96**2 / 2) / (100 + 1.96**2)
    margin = 1.96 * math.sqrt(centre * (1 - centre) / count)
    ours = estimate([1] * 30 + [0] * 70)
    assert (ours.low, ours.high) == pytest.approx((centre - margin, centre + margin), abs=1e-5)


@given(st.lists(st.floats(0, 1), min_size=1))
def test_an_interval_holds_its_estimate_and_has_a_width(scores):
    ours = estimate(scores)
    assert 0 <= ours.low <= ours.value <= ours.high <= 1
    assert ours.low < ours.high


def test_a_task_that_could_not_be_run_is_counted_apart_and_moves_no_rate():
    whole = ROW["evaluation"]
    without = msgspec.to_builtins(scores_of(OUTCOMES, 2))
    assert {key for key in whole if whole[key] != without[key]} == {"failed_tasks", "by_source"}
    assert whole["failed_tasks"] == [{"task": "lost", "reason": "no image", "lasting": False}]
    assert (whole["mean"]["value"], whole["pass_at"]["2"]["value"]) == (0.5, pytest.approx(2 / 3))
    assert (whole["tasks"], whole["beta_rate"], whole["gamma_rate"]) == (3, 0.5, 0.5)
    assert [each["mean"] and each["mean"]["value"] for each in whole["by_source"].values()] == [0.75, 0, None]
    assert scores_of(OUTCOMES[:2], 2).by_source == {}


def test_the_table_and_prometheus_have_the_figures_of_the_row():
    console = Console(width=40)
    with console.capture() as shown:
        show_scores(ROW, console)
    header, first, second, third, total, *notes = shown.get().splitlines()
    assert header.split() == ["source", "tasks", "not", "run", "mean@2", "pass@2", "β", "γ"]
    assert [line.split()[:4] for line in (first, second, third, total)] == [
        ["a", "2", "0", "75.0%"],
        ["[b]\\x1b", "1", "0", "0.0%"],
        ["c", "0", "1", "-"],
        ["all", "3", "1", "50.0%"],
    ]
    assert notes[-1] == "  lost: no image"

    latest, registry = LatestRow(), CollectorRegistry()
    registry.register(latest)
    latest(ROW)
    latest({"step": 1})
    value = registry.get_sample_value
    assert value("larl_eval_mean", {"k": "2", "bound": "low"}) == ROW["evaluation"]["mean"]["low"]
    assert value("larl_eval_pass_at", {"source": "a", "k": "2", "bound": "value"}) == 1
    assert (value("larl_eval_failed_tasks"), value("larl_eval_tasks", {"source": "a"})) == (1, 2)


def test_the_live_view_prints_an_evaluated_step_once():
    tasks = {"train": [{"path": "a"}], "eval": [{"path": "b"}]}
    console = Console()
    view = LiveView(make_job(tasks=tasks, training={"updates": 3}, evaluation={"every": 2}), console)
    with console.capture() as shown:
        for step in range(4):
            row = {"step": step, "pass_rate": 0.25, "beta_rate_by_stage": {}}
            if step:
                view.watch(row)
            if step != 1:
                view.watch(row | ROW | {"eval_pass_rate": 0.5})
    rows = [line.split() for line in shown.get().splitlines() if line.strip()][1:]
    assert rows == [["0", "25%", "50%"], ["1", "25%"], ["2", "25%", "50%"], ["3", "25%", "50%"]]
