"""The page of several runs, in a real browser."""

import pytest

from leanagentrl.cli.report import report
from leanagentrl.errors import InputError
from leanagentrl.report.arms import arms
from leanagentrl.report.curves import Row
from leanagentrl.report.tokens import resampled
from leanagentrl.run.attempt import Attempt
from tests.support.jobs import make_job


def run(root, held_out, seed=0, estimator="stage", **figures):
    attempt = Attempt(root, make_job(seed=seed, training={"estimator": estimator}))
    for step, rate in enumerate(held_out):
        row = {"step": step, "seconds": step, "attempt": 1, "pass_rate": 0.5, "eval_pass_rate": rate}
        attempt.append_metrics(row | {"trained_episodes": 10 * step, "sampled_tokens": 3} | figures)
    return root


def test_seeds_become_a_band_around_their_mean(show, tmp_path):
    page = show(
        run(tmp_path / "a0", [0, 0.2, 0.4]),
        run(tmp_path / "b", [0, 0.1, 0.1], estimator="outcome", monte_carlo_tokens=7),
        run(tmp_path / "a1", [0, 0.6, 0.8, 1.0], seed=1),
    )
    assert page.texts("#arms th[scope=row]") == ["estimator stage", "estimator outcome"]
    assert page.texts("#arms td:nth-child(n+3)") == [
        *("0, 1", "60.0% (40.0% to 80.0%) at update 2", "60"),
        *("0", "10.0% at update 2", "200"),
    ]
    assert page.texts("#reward-charts h3") == ["Held-out α", "Training α"]
    assert page.texts("#reward-charts figure:first-child .legend b") == ["60%", "10%"]
    band, line = (
        [float(point.split(",")[1]) for point in page.find(shape).get_dom_attribute("points").split()]
        for shape in ("polygon.colour-0", ".colour-0 polyline")
    )
    least, most = band[2:4]
    assert line[2] == pytest.approx((least + most) / 2)
    assert (line[0] - most) / (line[0] - least) == pytest.approx(0.8 / 0.4)
    page.find("#reward-charts svg").click()
    assert not page.texts("#episodes")


def test_by_tokens_a_costly_arm_lies_further_right(show, tmp_path):
    cheap = run(tmp_path / "a", [0, 0.2, 0.4, 0.6, 0.8])  # 30 tokens an update.
    costly = run(tmp_path / "b", [0, 0.9], estimator="outcome", monte_carlo_tokens=9)  # 120.
    page = show(cheap, costly, by_tokens=True)
    assert page.texts("#axis") + page.texts("#at") == ["sampled tokens", "120"]
    assert page.texts("#reward-charts figure:first-child .legend b") == ["80%", "90%"]


def test_a_curve_is_joined_straight_between_its_ends_and_not_beyond():
    rows = [Row(step, 1, 0, trained_episodes=10 * step, sampled_tokens=3) for step in range(4)]
    assert resampled({1: 0.0, 3: 0.6}, rows, gap=20) == pytest.approx({2: 0.1, 3: 0.3, 4: 0.5})


def test_an_arm_with_no_held_out_tasks_keeps_its_colour_and_its_name_stays_text(show, tmp_path):
    page = show(run(tmp_path / "<img src=x>", [None, None]), run(tmp_path / "b", [0, 1], estimator="outcome"))
    assert page.texts("#reward-charts figure:first-child .colour-1 b") == ["100%"]
    assert page.texts("#arms td")[:3] == [str(tmp_path / "<img src=x>"), "0", "none"]


def test_arms_are_told_apart_by_what_bears_on_learning():
    def spec(replicas, **settings):
        return {"rollout": {"replicas": replicas}, "tasks": {"train": [{"game": {"settings": settings}}]}}

    assert arms([spec(1), spec(2)]) == {"all runs": [0, 1]}
    assert arms([spec(1), spec(1) | {"learner": {"loraRank": 8}}]) == {
        "loraRank unset": [0],
        "loraRank 8": [1],
    }
    assert arms([spec(1, simulations=100), spec(1), spec(2, simulations=100)]) == {
        "simulations 100": [0, 2],
        "simulations unset": [1],
    }


def test_runs_are_not_mixed_with_files_or_asked_for_episodes(tmp_path):
    runs = [run(tmp_path / name, [0]) for name in "ab"]
    with pytest.raises(InputError, match="is not; give them a page each"):
        report([*runs, tmp_path], tmp_path / "page.html")
    with pytest.raises(InputError, match="only the page of one run"):
        report(runs, tmp_path / "page.html", task="a")
