"""What became of each reply, as the requests that follow it show."""

from collections.abc import Sequence
from dataclasses import dataclass

from leanagentrl.agent.conversation import Digests, Message, Reply
from leanagentrl.agent.window import share_room
from leanagentrl.gateway.request import Request

_MIN_QUOTE_CHARACTERS = 20
_PROMPT_CHARACTERS = 2**14


@dataclass(frozen=True)
class Question:
    """What is kept of a request."""

    history: bytes
    """A digest, which a retry shares."""
    follows: "Exchange | None"
    prompt: str
    """Its last message, or the start and the end of that."""
    offers_tools: bool


@dataclass(eq=False)
class Exchange:
    question: Question
    reply: Reply
    said: bytes
    first_look: int
    last_look: int
    """Between them, the looks at the sandbox from the reply until its answer came."""
    answers: list[Message] | None = None
    """What followed it in the first request that went on from it."""
    in_place: bool = False
    """That request kept the history before it."""
    passed_over: bool = False
    """A request added to its history, and left it out."""
    quoted: bool = False
    """A request gave it as a result or in a prompt, as is done with a summary."""


class Exchanges:
    def __init__(self, result_characters: int) -> None:
        self.all: list[Exchange] = []
        self._result_characters = result_characters

    def hear(self, request: Request, look: int) -> Question:
        """`look` is the one that follows this request's arrival."""
        messages = request.messages
        starts = _digests(messages)
        at = max((index for index, each in enumerate(messages) if each["role"] == "assistant"), default=-1)
        follows = self._author(starts[at], _digests([messages[at]])[-1]) if at >= 0 else None
        if follows and follows.answers is None:
            follows.answers = self._answers(follows.reply, messages[at], messages[at + 1 :])
            follows.in_place, follows.last_look = follows.question.history == starts[at], look
        extended = set(starts[at + 1 : -1])
        told = "\n".join(each["content"] for each in messages if each["role"] != "assistant")
        for exchange in self.all:
            exchange.passed_over |= exchange.question.history in extended
            content = exchange.reply.content.strip()
            if not (exchange.quoted or exchange.reply.actions) and len(content) >= _MIN_QUOTE_CHARACTERS:
                exchange.quoted = content in told
        (prompt,) = share_room([messages[-1]["content"]], _PROMPT_CHARACTERS, len)
        return Question(starts[-1], follows, prompt, bool(request.tools))

    def add(self, question: Question, reply: Reply, look: int) -> None:
        self.all.append(Exchange(question, reply, _digests([reply.message])[-1], look, look))

    def _author(self, history: bytes, said: bytes) -> Exchange | None:
        """The harness may have edited the reply or the history before it, but hardly both."""

        def likeness(exchange: Exchange) -> tuple[bool, bool]:
            return exchange.question.history == history, exchange.said == said

        return max(filter(lambda each: any(likeness(each)), reversed(self.all)), key=likeness, default=None)

    def _answers(self, reply: Reply, echo: Message, answers: Sequence[Message]) -> list[Message]:
        """Under our own ids for the calls, and no longer than the results that we record ourselves."""
        calls = zip(echo.get("tool_calls", []), reply.message.get("tool_calls", []), strict=False)
        ours = {theirs["id"]: our["id"] for theirs, our in calls}
        return [
            {
                "role": each["role"],
                "content": share_room([each["content"]], self._result_characters, len)[0],
                "tool_call_id": ours.get(each.get("tool_call_id")),
            }
            for each in answers[: len(reply.actions) + 1]
        ]


def _digests(messages: Sequence[Message]) -> list[bytes]:
    """A reply is the same one with or without its thinking."""
    return Digests()([message | {"reasoning_content": None} for message in messages], None)
