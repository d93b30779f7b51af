"""A real, tiny model learns by imitation."""

import json
from random import Random

import pytest
import torch
from transformers import AutoModelForCausalLM

from leanagentrl.agent.chat import Chat
from leanagentrl.cli.warm_start import warm_start
from leanagentrl.errors import InputError
from leanagentrl.games.builtin.tic_tac_toe import TicTacToe
from leanagentrl.games.demonstrations import Demonstration, OraclePlayer, read_demonstrations
from leanagentrl.games.tasks import game_tasks
from leanagentrl.games.warm_start import Example, Imitator, encode
from leanagentrl.spec.games import GameSource
from leanagentrl.spec.method import Agent
from tests.games import reference
from tests.games.players import write_tic_tac_toe_model
from tests.support.jobs import job_document
from tests.support.models import plain_logprobs


def chat_of(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def write_job(folder, **spec):
    (folder / "job.yaml").write_text(json.dumps(job_document(**spec)))
    return folder / "job.yaml"


def greedy_reply(folder, prompt):
    chat, model = Chat(folder, None), AutoModelForCausalLM.from_pretrained(folder)
    context = chat.opening(chat_of(prompt), None)
    tokens = model.generate(torch.tensor([context]), max_new_tokens=8, do_sample=False)[0, len(context) :]
    return chat.text(tokens.tolist())


def test_oracle_play_teaches_the_answer_to_every_opening(tmp_path):
    write_tic_tac_toe_model(tmp_path / "model")
    job = write_job(
        tmp_path,
        tasks={"train": [{"game": {"builtin": "tic-tac-toe", "settings": {"side": "second", "turns": 1}}}]},
    )
    warm_start(job, tmp_path / "warm", updates=60, batch_size=8, learning_rate=5e-3)
    game, openings = TicTacToe(), reference.successors("." * 9).values()

    def optimal(folder):
        moves = {board: game.read(greedy_reply(folder, game.prompt({"board": board}))) for board in openings}
        return sum(move in reference.optimal_cells(board) for board, move in moves.items())

    assert (optimal(tmp_path / "model"), optimal(tmp_path / "warm")) == (0, 9)
    with pytest.raises(InputError, match="exists; give a new folder"):
        warm_start(job, tmp_path / "warm")


@pytest.mark.parametrize(("mistakes", "least", "most"), [(0, 1, 1), (0.5, 0.5, 0.8), (1, 0.15, 0.45)])
async def test_mistakes_are_legal_moves_drawn_at_random(tmp_path, pool, mistakes, least, most):
    """A third of the answers to an opening are optimal."""
    source = GameSource(builtin="tic-tac-toe", settings={"side": "second", "turns": 1}, instances=50)
    player = OraclePlayer(Agent(), pool, Random(0), mistakes)
    shown = await player.play(game_tasks(source, tmp_path, held_out=False), 100)
    game = TicTacToe()
    boards = {game.prompt({"board": board}): board for board in reference.successors("." * 9).values()}
    moves = [(boards[each.messages[0]["content"]], game.read(each.messages[1]["content"])) for each in shown]
    assert all(board[cell] == "." for board, cell in moves)
    assert least <= sum(cell in reference.optimal_cells(board) for board, cell in moves) / 100 <= most


def test_a_padded_batch_has_the_loss_of_its_examples_one_by_one(tiny_model):
    examples = [Example([5, 6, 7, 8], [9]), Example([5], [6, 7]), Example([7] * 1500, [8, 9, 10])]
    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    nats = -sum(plain_logprobs(model, e.context + e.reply)[-len(e.reply) :].sum().item() for e in examples)
    assert next(Imitator(tiny_model, 1e-3, 0).train(examples, 1, 3)) == pytest.approx(nats / 6, rel=1e-5)


def test_a_file_of_chats_teaches_its_replies_and_where_they_end(tmp_path, tiny_model):
    line = json.dumps({"messages": chat_of("Look.", "ls", "a b", "pwd")})
    (tmp_path / "chats.jsonl").write_bytes(f"{line}\r\n\r\n".encode("utf-8-sig"))
    assert [each.messages[-1]["content"] for each in read_demonstrations(tmp_path / "chats.jsonl")] == [
        "ls",
        "pwd",
    ]
    job = write_job(tmp_path, model={"name": str(tiny_model)})
    warm_start(job, tmp_path / "warm", tmp_path / "chats.jsonl", updates=40, batch_size=2, learning_rate=1e-2)
    assert greedy_reply(tmp_path / "warm", "Look.") == "ls"
    with pytest.raises(InputError, match="no game to play; give --demonstrations"):
        warm_start(job, tmp_path / "other")


@pytest.mark.parametrize(("stops", "reply"), [([], "ls\npwd<|im_end|>"), (["w", "\n"], "ls\n")])
def test_only_what_a_run_would_sample_is_imitated(tiny_model, stops, reply):
    chat = Chat(tiny_model, None)
    example = encode(chat, Demonstration(chat_of("Look.", "ls\npwd")), stops)
    assert (example.context, chat.tokenizer.decode(example.reply)) == (
        chat.opening(chat_of("Look."), None),
        reply,
    )


@pytest.mark.parametrize(
    ("content", "message"), [(b"\n[1]", "chats.jsonl:2: expected"), (b"", "no reply"), (b"\xff", "not UTF-8")]
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "chats.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_demonstrations(tmp_path / "chats.jsonl")
