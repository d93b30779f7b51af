from hypothesis import given
from hypothesis import strategies as st

from leanagentrl.episode.journal import GroupRecord, write_group
from leanagentrl.episode.recording import Recording
from leanagentrl.episode.trace import Trace
from leanagentrl.episode.verdicts import GroupVerdict

TOKENS = st.lists(st.integers(0, 2), min_size=1, max_size=4)
TURNS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 40), TOKENS, TOKENS), max_size=10)


def record(exchanges):
    recording = Recording()
    for step, (context, reply) in enumerate(exchanges):
        recording.add(context, Trace.of_reply(reply, [-1.0 - step] * len(reply), [step] * len(reply), step))
    return recording.trace()


@given(TURNS, st.booleans())
def test_each_reply_is_trained_once_under_the_context_that_it_was_sampled_under(turns, retries):
    exchanges, histories = [], [[0]]
    for earlier, keep, added, reply in turns:
        context = histories[earlier % len(histories)][:keep] + added
        exchanges += [(context, reply)] * (1 + retries)
        histories.append(context + reply)
    trained = [
        (branch.steps[place], branch.tokens[: place + 1].tolist(), branch.logprobs[place])
        for branch in record(exchanges).branches()
        for place in branch.sampled.nonzero()[0]
    ]
    assert sorted(trained) == sorted(
        (step, context + reply[: count + 1], -1.0 - step)
        for step, (context, reply) in enumerate(exchanges)
        for count in range(len(reply))
    )


def test_a_history_that_goes_on_after_a_sub_agent_is_one_branch_and_is_stored_once(tmp_path):
    trace = record([([1, 2], [3]), ([1, 7], [8]), ([1, 2, 3, 4], [5])])
    group = GroupRecord("task", 0, 0, [0], [], GroupVerdict(True, []), [[0.0] * 3, [0.0]])
    branched, straight = write_group(tmp_path / "group.json", group, [trace, record([([1], [2])])])
    assert branched.trace().tokens.tolist() == [1, 2, 3, 7, 8, 4, 5]
    assert [each.tokens.tolist() for each in branched.trace().branches()] == [[1, 7, 8], [1, 2, 3, 4, 5]]
    assert [each.tokens.tolist() for each in straight.trace().branches()] == [[1, 2]]


@given(st.lists(st.tuples(st.integers(0, 9), TOKENS, TOKENS), max_size=10))
def test_a_reply_that_is_said_to_follow_another_is_recorded_under_its_context(turns):
    recording = Recording()
    for step, (earlier, added, reply) in enumerate(turns):
        context = recording.path(follows := earlier % (step + 1)).tolist() + added
        trace = Trace.of_reply(reply, [0.0] * len(reply), [0] * len(reply), step)
        assert recording.path(recording.add(context, trace, follows)).tolist() == context + reply
    assert len(recording.trace()) <= sum(len(added + reply) for _, added, reply in turns)
