import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanagentrl.credit.outcome import outcome_advantages
from leanagentrl.credit.stage import stage_advantages
from leanagentrl.credit.summed import summed_advantages
from leanagentrl.episode.verdicts import GroupVerdict, StepVerdict, Unvisited, Verdict, Visit

FLOOR = 0.5


def verdict(*visits, alpha=-1, unvisited=()):
    """A visit is (stage, β, its steps' rewards)."""
    steps = [StepVerdict(index, 0, [], reward) for index, visit in enumerate(visits) for reward in visit[2]]
    return Verdict(alpha, [Visit(stage, beta) for stage, beta, _ in visits], steps, list(unvisited))


def advantages(*verdicts, gate_open=True, floor=FLOOR):
    return stage_advantages(GroupVerdict(gate_open, list(verdicts)), floor)


def test_a_step_is_compared_with_its_own_stage():
    first = verdict(("make", 1, [-0.8]), ("copy", -1, [-1.2]))
    second = verdict(("make", 1, [-0.8]), ("copy", 1, [-0.8]))
    assert advantages(first, second) == [[0, pytest.approx(-0.4)], [0, pytest.approx(0.4)]]


def test_summed_rewards_count_alpha_once_and_give_every_step_the_same():
    far = verdict(("make", 1, [-0.8]), ("copy", -1, [-1.2, -2.2]))  # -1 + 0.2 - 0.7
    quits = verdict(("make", -1, [-1.2]), unvisited=[Unvisited("copy", -1, -1.2, 0)])  # -1 - 0.2 - 0.2
    assert summed_advantages(GroupVerdict(True, [far, quits]), FLOOR) == [
        pytest.approx([-0.1] * 3),
        pytest.approx([0.1]),
    ]


@pytest.mark.parametrize(("alpha", "rewards"), [(-1, (-1.2, -2.2)), (1, (1.5, 0.5))])
def test_a_failure_of_the_judge_neither_gains_nor_loses_in_a_summed_score(alpha, rewards):
    judged = [verdict(("make", alpha, [reward]), alpha=alpha) for reward in rewards]
    unknown = Verdict(alpha, [Visit("task", None, unknown=True)], [StepVerdict(0, 0, [], alpha)])
    better, worse, unjudged = summed_advantages(GroupVerdict(True, [*judged, unknown]), FLOOR)
    assert (better, worse, unjudged) == (pytest.approx([1]), pytest.approx([-1]), [0])


def test_a_long_episode_weighs_no_more_than_a_short_one():
    long, short = advantages(verdict(("make", -1, [-1.2] * 50)), verdict(("make", 1, [-0.8])))
    assert (long, short) == (pytest.approx([-0.4] * 50), pytest.approx([0.4]))


def test_quitting_does_not_beat_trying_and_failing():
    quits = verdict(("make", 1, [-0.8]), unvisited=[Unvisited("copy", -1, -1.2, 0)])
    fails = verdict(("make", 1, [-0.8]), ("copy", -1, [-1.2]))
    succeeds = verdict(("make", 1, [-0.8]), ("copy", 1, [-0.8]))
    quitting, failing, _ = advantages(quits, fails, succeeds)
    assert sum(quitting) == pytest.approx(sum(failing))
    assert sum(quitting) < 0


def test_looping_through_a_stage_does_not_multiply_its_credit():
    loops = verdict(*[("make", 1, [-0.8])] * 4)
    looping, once, _ = advantages(loops, verdict(("make", 1, [-0.8])), verdict(("make", -1, [-1.2])))
    assert sum(looping) == pytest.approx(sum(once))
    assert sum(once) > 0


def test_the_floor_tames_one_penalty_among_equal_stages():
    group = [verdict(("make", 1, [1.5] * 9 + [0.5])), *[verdict(("make", 1, [1.5] * 10))] * 31]
    assert advantages(*group)[0][-1] == pytest.approx(-1.99, abs=0.01)
    assert advantages(*group, floor=1e-9)[0][-1] < -17


def test_a_closed_gate_gives_grpo_on_the_outcome():
    group = [verdict(("make", 1, [1, 1]), alpha=1), verdict(("make", 1, [-1]), ("copy", -1, [-1]))]
    assert advantages(*group, gate_open=False) == [[1, 1], [-1, -1]]


def test_an_episode_with_no_steps_has_no_advantages():
    empty = verdict(unvisited=[Unvisited("make", -1, -1.2, 0)])
    assert advantages(empty, verdict(("make", 1, [-0.8]))) == [[], [pytest.approx(0.4)]]


rewards = st.lists(st.sampled_from([-2.2, -1.2, -0.8, 0.5, 1.5]), min_size=1, max_size=4)
visits = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from([1, -1]), rewards), min_size=1, max_size=4
)
groups = st.lists(
    st.builds(lambda each, alpha: verdict(*each, alpha=alpha), visits, st.sampled_from([1, -1]))
)


@given(st.sampled_from([-1.2, -0.8, 0.1, 1.5]), st.lists(st.integers(1, 9), min_size=1))
def test_equal_rewards_give_exactly_zero_however_low_the_floor(reward, lengths):
    group = [verdict(("make", 1, [reward] * length)) for length in lengths]
    assert advantages(*group, floor=1e-12) == [[0] * length for length in lengths]


@given(groups.filter(bool))
def test_advantages_are_bounded_and_ignore_the_order_of_episodes(group):
    forwards = advantages(*group)
    assert forwards == advantages(*reversed(group))[::-1]
    assert all(abs(value) <= (1.5 + 2.2) / FLOOR for episode in forwards for value in episode)


@given(groups.filter(bool))
def test_outcome_advantages_sum_to_zero_and_follow_the_outcome(group):
    firsts = [episode[0] for episode in outcome_advantages(GroupVerdict(True, group), FLOOR)]
    assert sum(firsts) == pytest.approx(0, abs=1e-9)
    assert all(value * each.alpha >= 0 for value, each in zip(firsts, group, strict=True))
