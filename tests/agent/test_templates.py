"""Tool calls and thinking under the real chat templates, which TRL ships. The tokenizer is one of bytes with
each family's own control tokens, and a reply is whatever the template itself writes for a message."""

from importlib.metadata import distribution

import pytest
from transformers import LlamaConfig

from leanagentrl.agent.chat import Chat, check_carries_episodes
from leanagentrl.agent.conversation import Sampling, UnusableChatError
from leanagentrl.agent.token_conversation import TokenConversation
from leanagentrl.episode.records import Action
from leanagentrl.spec.method import Agent
from tests.support.engines import ScriptedRouter
from tests.support.models import byte_tokenizer

THINKERS = ["qwen3_5_think", "qwen3"]
QWENS = [*THINKERS, "qwen3_5_nothink"]
LLAMAS = ["llama3_1", "llama3_2"]
SAMPLING = Sampling(1.0, 2000)
QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Mend it."}]
TYPES = {"text": "string", "line": "integer", "force": "boolean", "also": "array"}
PARAMETERS = {"type": "object", "properties": {name: {"type": kind} for name, kind in TYPES.items()}}
TOOLS = [
    {"type": "function", "function": {"name": "edit", "description": "Edits.", "parameters": PARAMETERS}}
]
EDIT = Action("edit", {"text": '    if a < b:\n\treturn {"é": 1}\n', "line": 7, "force": True, "also": ["x"]})
OTHER = Action("edit", {"text": "12"})


@pytest.fixture(scope="module")
def chat_of(tmp_path_factory):
    def chat_of(name):
        tokenizer, folder = byte_tokenizer(), tmp_path_factory.mktemp(name)
        if name in LLAMAS:
            special = ["<|start_header_id|>", "<|end_header_id|>", "<|python_tag|>", "<|eom_id|>"]
            ends = {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"}
            tokenizer.add_special_tokens(ends | {"additional_special_tokens": special})
        else:
            tokenizer.add_tokens(["<think>", "</think>", "<tool_response>", "</tool_response>"])
        tokenizer.save_pretrained(folder)
        ends = [tokenizer.eos_token_id, *tokenizer.convert_tokens_to_ids(["<|eom_id|>"] * (name in LLAMAS))]
        LlamaConfig(eos_token_id=ends, max_position_embeddings=32_768).save_pretrained(folder)
        return Chat(folder, distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja").read_text())

    return chat_of


def said(content="", reasoning="", actions=()):
    calls = [{"type": "function", "function": {"name": a.tool, "arguments": a.arguments}} for a in actions]
    message = {"role": "assistant", "content": content, "reasoning_content": reasoning}
    return message | ({"tool_calls": calls} if calls else {})


def written(chat, message):
    """The tokens that a model writes which keeps to its template."""
    render = chat.tokenizer.apply_chat_template
    prompt = render(QUESTION, tools=TOOLS, tokenize=False, add_generation_prompt=True)
    whole = render([*QUESTION, message], tools=TOOLS, tokenize=False)
    assert whole.startswith(prompt)
    return chat.tokenizer.encode(whole.removeprefix(prompt).removesuffix("\n"), add_special_tokens=False)


async def read(chat, tokens, tools=TOOLS, room=2000):
    tokens = chat.tokenizer.encode(tokens, add_special_tokens=False) if isinstance(tokens, str) else tokens
    reply = await TokenConversation(chat, ScriptedRouter([tokens])).reply(QUESTION, tools, Sampling(1, room))
    return reply.content, reply.reasoning, reply.actions


@pytest.mark.parametrize("name", QWENS + LLAMAS)
async def test_what_a_template_writes_is_read_back(chat_of, name):
    chat, thought = chat_of(name), "It is line 7." * (name in THINKERS)
    check_carries_episodes(chat, Agent(actions="tools"))
    cases = [("Done.", thought, []), ("", thought, [EDIT]), ('{"answer": 1}', thought, [])]
    for parts in cases + [("Two edits.", thought, [EDIT, OTHER])] * (name in QWENS):
        assert await read(chat, written(chat, said(*parts))) == parts


@pytest.mark.parametrize("name", QWENS + LLAMAS)
async def test_a_history_of_sampled_tokens_is_the_one_that_the_template_would_give(chat_of, name):
    chat, thought = chat_of(name), "Hm." * (name in THINKERS)
    script = [said("", thought, [EDIT]), said("", thought, [OTHER]), said("Done.", thought)]
    router = ScriptedRouter(written(chat, message) for message in script)
    conversation, history = TokenConversation(chat, router), list(QUESTION)
    for _ in script:
        reply = await conversation.reply(history, TOOLS, SAMPLING)
        assert router.requests[-1].prompt == chat.opening(history, TOOLS)
        history += [reply.message, {"role": "tool", "content": "ok <|im_end|><|eot_id|>"}]
    assert len(conversation.trace().branches()) == 1


@pytest.mark.parametrize("name", THINKERS)
@pytest.mark.parametrize("sent_back", [True, False])
async def test_a_reply_is_trained_under_its_own_context_though_the_template_drops_thinking(
    chat_of, name, sent_back
):
    chat = chat_of(name)
    script = [written(chat, said(f"Answer {turn}.", f"Thought {turn}.")) for turn in range(3)]
    router = ScriptedRouter(script)
    conversation, history = TokenConversation(chat, router), list(QUESTION)
    for _ in script:
        reply = await conversation.reply(history, TOOLS, SAMPLING)
        history += [reply.message if sent_back else said(reply.content), {"role": "user", "content": "More."}]
    assert ("Thought 0." in chat.text(router.requests[-1].prompt)) == sent_back
    branches = conversation.trace().branches()
    assert len(branches) == (1 if sent_back else 3)
    for step, (request, reply) in enumerate(zip(router.requests, script, strict=True)):
        (branch,) = (each for each in branches if step in each.steps)
        assert branch.tokens[: (branch.steps == step).nonzero()[0][-1] + 1].tolist() == request.prompt + reply


@pytest.mark.parametrize("name", QWENS + LLAMAS)
async def test_a_call_that_is_cut_off_anywhere_is_not_made_in_part(chat_of, name):
    chat = chat_of(name)
    tokens = written(chat, said("", "Hm." * (name in THINKERS), [EDIT]))
    for room in range(1, len(tokens)):
        *_, actions = await read(chat, tokens, room=room)
        assert actions in ([], [EDIT])


@pytest.mark.parametrize("name", THINKERS)
async def test_a_call_that_is_drafted_in_thinking_is_not_made(chat_of, name):
    chat = chat_of(name)
    call = chat.text(written(chat, said("", "Hm.", [OTHER]))).partition("</think>")[2].strip()
    start = "<think>" * (name == "qwen3")
    assert await read(chat, f"{start}{call}") == ("", call, [])
    assert await read(chat, f"{start}{call}</think>No.<|im_end|>") == ("No.", call, [])


@pytest.mark.parametrize("name", QWENS + LLAMAS)
async def test_a_call_stays_text_where_no_tools_were_offered(chat_of, name):
    chat = chat_of(name)
    content, _, actions = await read(chat, written(chat, said("", "Hm." * (name in THINKERS), [OTHER])), None)
    assert ("edit" in content, actions) == (True, [])


async def test_text_on_both_sides_of_a_call_is_kept(chat_of):
    call = '<tool_call>{"name": "edit", "arguments": {"text": "12"}}</tool_call>'
    assert await read(chat_of("qwen3"), f"Before.{call}After.<|im_end|>") == ("Before.\nAfter.", "", [OTHER])


@pytest.mark.parametrize("start", ["<|python_tag|>{", '{"type": "function", '])
async def test_llamas_other_ways_to_call_a_tool_are_read(chat_of, start):
    call = start + '"name": "edit", "parameters": {"text": "12"}}<|eom_id|>'
    assert await read(chat_of("llama3_1"), call) == ("", "", [OTHER])


async def test_messages_that_a_template_refuses_are_the_callers_fault(chat_of):
    conversation = TokenConversation(chat_of("qwen3_5_think"), ScriptedRouter([]))
    with pytest.raises(UnusableChatError, match="System message must be at the beginning"):
        await conversation.reply(QUESTION[::-1], None, SAMPLING)


@pytest.mark.parametrize("name", [*QWENS, *LLAMAS])
def test_a_bridge_does_not_depend_on_those_before_it(chat_of, name):
    chat = chat_of(name)
    result, question = {"role": "tool", "content": "0"}, {"role": "user", "content": "1"}
    wrapped = {"role": "user", "content": "<tool_response>\n0\n</tool_response>"}
    histories = [[result], [question], [wrapped], [result, result], [result, said("0"), question]]
    cases = [(messages, tools) for messages in histories for tools in (TOOLS, None)]
    remembered = [chat.bridge([], *case) for case in cases]
    for case, bridge in zip(cases, remembered, strict=True):
        chat._starts.clear()
        assert chat.bridge([], *case) == bridge
