"""A conversation with our own engines, recorded token by token."""

from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from leanagentrl.agent.conversation import ContextFullError, Digests, Message, Reply, Sampling, Tools
from leanagentrl.episode.recording import Recording, Tokens
from leanagentrl.episode.trace import Trace
from leanagentrl.inference.router import Route
from leanagentrl.inference.wire import CompletionRequest

if TYPE_CHECKING:
    from leanagentrl.agent.chat import Chat

# A long reply is asked for in pieces, so that a replica's failure loses little of it.
PIECE_TOKENS = 512


class TokenConversation:
    """A history that holds one of its replies unchanged goes on from the tokens that were sampled. What
    follows that reply, or all of any other history, is encoded by the chat template. Either way, each reply
    is recorded under the very tokens that it was sampled under."""

    def __init__(self, chat: "Chat", route: Route) -> None:
        self._chat = chat
        self._route = route
        self._recording = Recording()
        self._handles: dict[bytes, int] = {}
        """The place of each reply in the recording, by the digest of the history that it ends."""
        self._digests = Digests()
        self._replies = 0
        self.context_tokens = chat.context_tokens
        self.calls_tools = chat.reader.calls_tools

    def trace(self) -> Trace:
        return self._recording.trace()

    def count(self, messages: Sequence[Message], tools: Tools) -> int:
        return len(self._context(messages, tools)[0])

    def text_tokens(self, text: str) -> int:
        return self._chat.count(text)

    async def reply(self, messages: Sequence[Message], tools: Tools, sampling: Sampling) -> Reply:
        messages = list(messages)  # The caller's may change while this waits.
        context, follows = self._context(messages, tools)
        room = min(sampling.max_reply_tokens, self.context_tokens - len(context))
        if room <= 0:
            raise ContextFullError(len(context))
        sampled, stopped = await self._sample(context, room, sampling)
        tokens = sampled.tokens.tolist()
        text, stop_string = _before_stop(self._chat.text(tokens), sampling.stop)
        said = text if stop_string else [token for token in tokens if token not in self._chat.end_tokens]
        parts = self._chat.reader.read(said, context, tools, not stopped)
        reply = Reply(self._replies, text, *parts, len(context), len(tokens), not stopped, stop_string)
        sampled.steps[:] = self._replies
        history = self._digests([*messages, reply.message], tools)[-1]
        self._handles[history] = self._recording.add(context, sampled, follows)
        self._replies += 1
        return reply

    def _context(self, messages: Sequence[Message], tools: Tools) -> tuple[Tokens, int]:
        """With the handle of the reply that it goes on from, or 0."""
        starts = self._digests(messages, tools)
        for known in range(len(messages), 0, -1):
            if handle := self._handles.get(starts[known]):
                path = self._recording.path(handle)
                bridge = self._chat.bridge(path[-1:].tolist(), messages[known:], tools)
                return np.concatenate([path, np.array(bridge, np.int32)]), handle
        return np.array(self._chat.opening(messages, tools), np.int32), 0

    async def _sample(self, context: Tokens, room: int, sampling: Sampling) -> tuple[Trace, bool]:
        """The reply, and whether it ended by itself."""
        tokens: list[int] = []
        logprobs: list[float] = []
        versions: list[int] = []
        prompt, stopped = array("i", context.tobytes()), False
        while not stopped and len(tokens) < room:
            request = CompletionRequest(
                prompt,
                max_tokens=min(room - len(tokens), PIECE_TOKENS),
                temperature=sampling.temperature,
                stop=list(sampling.stop),
                stop_token_ids=self._chat.end_tokens,
            )
            piece = await self._route.complete(request)
            tokens += piece.tokens
            prompt = prompt + array("i", piece.tokens)
            logprobs += piece.logprobs
            versions += [piece.version] * len(piece.tokens)
            # The engine cannot see a stop string that straddles two pieces.
            stopped = piece.stopped or any(stop in self._chat.text(tokens) for stop in sampling.stop)
        return Trace.of_reply(tokens, logprobs, versions, 0), stopped


def _before_stop(text: str, stops: Sequence[str]) -> tuple[str, str | None]:
    first = min((stop for stop in stops if stop in text), key=text.index, default=None)
    return text.partition(first)[0] if first else text, first
