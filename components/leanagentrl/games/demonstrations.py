"""Replies to imitate: from a file of chats, or from play that a game's oracle takes for valid."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from random import Random
from typing import Any

import msgspec
from msgspec import Struct

from leanagentrl.agent.conversation import Message
from leanagentrl.errors import InputError
from leanagentrl.games.game import Game
from leanagentrl.games.loading import blaming_the_game, load_game
from leanagentrl.games.oracle import validity
from leanagentrl.games.player import turn_messages
from leanagentrl.games.position import Position
from leanagentrl.games.tasks import GameTask
from leanagentrl.spec.method import Agent
from leanagentrl.verifier.base import Verifier


class Demonstration(Struct, frozen=True):
    """Its last message is the reply."""

    messages: list[Message]
    tools: list[dict[str, Any]] | None = None


def read_demonstrations(path: Path) -> list[Demonstration]:
    """One for each reply in each of the file's chats."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it as that") from None
    found = []
    for number, line in enumerate(lines, 1):
        try:
            chat = msgspec.json.decode(line, type=Demonstration) if line.strip() else Demonstration([])
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(
                f'{path}:{number}: expected {{"messages": [...]}} on each line: {error}'
            ) from None
        replies = (
            index for index, each in enumerate(chat.messages) if index and each.get("role") == "assistant"
        )
        found += [Demonstration(chat.messages[: index + 1], chat.tools) for index in replies]
    if not found:
        raise InputError(f"{path} has no reply to imitate: no message has the role `assistant`")
    return found


@dataclass(frozen=True)
class OraclePlayer:
    settings: Agent
    verifier: Verifier
    random: Random
    mistakes: float = 0
    """The share of moves that are drawn from all the legal ones, and not from the valid ones."""

    async def play(self, tasks: Sequence[GameTask], count: int) -> list[Demonstration]:
        """Whole games, until there are `count` moves."""
        found: list[Demonstration] = []
        while len(found) < count:
            with blaming_the_game():
                found += await self._play_game(self.random.choice(tasks))
        return found

    async def _play_game(self, task: GameTask) -> list[Demonstration]:
        game, played = load_game(task.game).exact(), []
        position = task.start(game)
        while not position.is_over(game) and (replies := await self._choices(game, position)):
            reply = self.random.choice(replies)
            messages = turn_messages(game.prompt(position.state), self.settings)
            played.append(Demonstration([*messages, {"role": "assistant", "content": reply}]))
            position = position.after(game, game.read(reply))
        if not played:
            raise InputError(
                f"{task.name}: the game's `replies` give no valid first move, so its oracle cannot play"
            )
        return played

    async def _choices(self, game: Game, position: Position) -> list[str]:
        moves = {reply: game.read(reply) for reply in game.replies(position.state)}
        if self.random.random() < self.mistakes:
            return [reply for reply, move in moves.items() if position.allows(game, move)]
        verdicts = await validity(game, [(position, move) for move in moves.values()], self.verifier)
        return list(compress(moves, verdicts))
