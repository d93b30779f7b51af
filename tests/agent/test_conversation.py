import asyncio
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanagentrl.agent import conversation as conversation_module
from leanagentrl.agent.chat import Chat
from leanagentrl.agent.conversation import ContextFullError, Digests, Sampling
from leanagentrl.agent.token_conversation import TokenConversation
from leanagentrl.episode.recording import Recording
from leanagentrl.episode.trace import Trace
from leanagentrl.inference.engine import EngineClient
from leanagentrl.inference.router import Route, Router
from tests.support.engines import SECRET, ScriptedRouter, sampler_of, serve, weights_of

SAMPLING = Sampling(1.0, 12)


def user(content):
    return {"role": "user", "content": content}


@pytest.fixture(scope="module")
def chat(tiny_model):
    return Chat(tiny_model, None)


async def test_trained_ids_are_the_sampled_ids_though_their_text_would_encode_otherwise(chat, tiny_model):
    """A random model of bytes writes broken UTF-8. Side by side go a retry, a sub-agent and an edit."""
    exchanges = []

    class Noting(Router):
        async def complete(self, request, route):
            piece = await super().complete(request, route)
            exchanges.append([*request.prompt, *piece.tokens])
            return piece

    async with serve(sampler_of(tiny_model)) as url, EngineClient(SECRET) as client:
        router = Noting(client)
        await router.serve({url: weights_of(tiny_model)})
        conversation = TokenConversation(chat, Route(router, 0))
        first = await conversation.reply([user("go")], None, SAMPLING)
        onward = [user("go"), first.message, user("on")]
        histories = [onward, onward, [user("help")], [user("went"), first.message, user("on")]]
        replies = await asyncio.gather(*(conversation.reply(each, None, SAMPLING) for each in histories))

    assert chat.tokenizer.encode(chat.tokenizer.decode(exchanges[0])) != exchanges[0]
    assert sum(each[: len(exchanges[0])] == exchanges[0] for each in exchanges[1:]) == 2
    assert sorted(reply.number for reply in replies) == [1, 2, 3, 4]
    trained = {
        step: branch.tokens[: (branch.steps == step).nonzero()[0][-1] + 1].tolist()
        for branch in conversation.trace().branches()
        for step in set(branch.steps[branch.sampled])
    }
    assert trained == dict(enumerate(exchanges))


async def test_a_call_that_is_cancelled_or_has_no_room_records_nothing(chat):
    conversation = TokenConversation(chat, Route(Router(None), 0))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(conversation.reply([user("go")], None, SAMPLING), 0.01)
    with pytest.raises(ContextFullError) as full:
        await conversation.reply([user("a" * 5000)], None, SAMPLING)
    assert full.value.prompt_tokens == conversation.count([user("a" * 5000)], None) > 5000
    assert len(conversation.trace()) == 0


async def test_a_turn_encodes_only_what_is_new(chat, monkeypatch):
    encoded, opening = [], chat.opening
    monkeypatch.setattr(chat, "opening", lambda *given: encoded.append(opening(*given)) or encoded[-1])
    conversation = TokenConversation(chat, ScriptedRouter([chat.tokenizer.encode(" ls <|im_end|>")] * 30))
    history = []
    for _ in range(30):
        history.append(user("a" * 50))
        history.append({"role": "assistant", "content": "ls"})  # Trimmed, as harnesses do.
        await conversation.reply(history[:-1], None, SAMPLING)
    assert max(map(len, encoded)) < 150 < 2000 < len(conversation.trace())


def test_a_history_that_branches_at_every_turn_takes_memory_for_its_tokens_once():
    recording, context = Recording(), []
    tracemalloc.start()
    for step in range(64):
        context += [1] * 2000
        recording.add(context, Trace.of_reply([2], [0.0], [0], step))
    del context
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(recording.trace().branches()) == 64
    assert held < 25 * 128_000


@given(st.lists(st.tuples(st.integers(0, 6), st.lists(st.sampled_from("ab"), max_size=3), st.booleans())))
def test_remembered_digests_are_those_made_afresh_however_a_history_is_edited(edits):
    remembered, history = Digests(), []
    for keep, added, has_tools in edits:
        history = history[:keep] + list(map(user, added))
        for tools in ([{"name": "bash"}] * has_tools,) * 2:
            assert remembered(history, tools) == Digests()(history, tools)
            for message in history[-1:]:
                message["content"] += "!"


async def test_a_turn_hashes_only_what_is_new(chat, monkeypatch):
    hashed, digest = [], conversation_module._digest
    monkeypatch.setattr(conversation_module, "_digest", lambda *given: hashed.append(0) or digest(*given))
    conversation, history = TokenConversation(chat, ScriptedRouter([[65]] * 30)), []
    for _ in range(30):
        history.append(user("on"))
        history.append((await conversation.reply(history, None, SAMPLING)).message)
    assert len(hashed) == 1 + len(history)
