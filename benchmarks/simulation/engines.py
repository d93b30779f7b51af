"""Inference replicas that answer vLLM's routes from the replays, after a delay."""

import asyncio
import itertools
import re
import socket
import zlib
from collections.abc import Sequence

import msgspec
from aiohttp import web
from msgspec import Raw, Struct

from leanagentrl.episode.records import SUBMIT_COMMAND
from leanagentrl.inference.wire import Choice, CompletionResponse, Logprobs, PromptLogprob
from simulation.replays import MARK, Delays, Replay, load_tokenizer

LOGPROB = -0.5
_TAIL_BYTES = 300


class _Request(Struct):
    prompt: Raw
    """Left as text, as this process shares its cores with those that are measured."""
    max_tokens: int
    cache_salt: str
    prompt_logprobs: int | None


class Engines:
    def __init__(self, groups: Sequence[Sequence[Replay]], delays: Delays) -> None:
        self._delays = delays
        self._tokenizer = load_tokenizer()
        self._opening = self._tokenizer.encode("\n```bash\n").ids
        self._replays = [replay for group in groups for replay in group]
        size = len(groups[0])
        self._turns = [itertools.cycle(range(at, at + size)) for at in range(0, len(self._replays), size)]
        self._episodes = itertools.count()
        self._unfinished: dict[tuple[int, int], tuple[int, list[int]]] = {}
        """The episode and the rest of its reply, by a checksum of the prompt that will ask for that."""
        self._cached: dict[int, tuple[str, int]] = {}
        """For each episode, which replica and weights have read how many tokens."""

    def serve(self, sockets: Sequence[socket.socket]) -> None:
        application = web.Application(client_max_size=2**26)
        application.router.add_post("/v1/completions", self._complete)
        application.router.add_post("/collective_rpc", self._load)
        application.router.add_route("*", "/{other:.*}", self._agree)
        web.run_app(application, sock=sockets, print=None, access_log=None, backlog=4096)

    async def _agree(self, _: web.Request) -> web.Response:
        return web.Response()

    async def _load(self, _: web.Request) -> web.Response:
        await asyncio.sleep(self._delays.weights)
        return web.Response()

    async def _complete(self, http: web.Request) -> web.Response:
        request = msgspec.json.decode(await http.read(), type=_Request)
        if request.prompt_logprobs is None:
            choice = await self._sample(
                bytes(request.prompt)[:-1], request.max_tokens, http.host + request.cache_salt
            )
        else:
            probe = [{token: PromptLogprob(LOGPROB)} for token in msgspec.json.decode(request.prompt)]
            choice = Choice([0], Logprobs([LOGPROB]), "length", [None, *probe[1:]])
        return web.Response(body=msgspec.json.encode(CompletionResponse([choice])))

    async def _sample(self, prompt: bytes, most: int, cache: str) -> Choice:
        checksum, length = zlib.crc32(prompt), prompt.count(b",") + 1
        episode, reply = self._unfinished.get((checksum, len(prompt))) or self._next_reply(prompt)
        piece, rest = reply[:most], reply[most:]
        if rest:
            added = b"," + msgspec.json.encode(piece)[1:-1]
            self._unfinished[zlib.crc32(added, checksum), len(prompt) + len(added)] = episode, rest
        where, read = self._cached.get(episode, ("", 0))
        self._cached[episode] = cache, length + len(piece)
        unread = length - read * (where == cache)
        await asyncio.sleep(unread * self._delays.prompt_token + len(piece) * self._delays.token)
        return Choice(piece, Logprobs([LOGPROB] * len(piece)), "length" if rest else "stop")

    def _next_reply(self, prompt: bytes) -> tuple[int, list[int]]:
        tail = self._tokenizer.decode(list(map(int, prompt[-_TAIL_BYTES:].split(b",")[1:])))
        if marks := MARK.findall(tail):
            episode, number, step = map(int, marks[-1])
            step += 1
        else:
            (group,) = re.findall(r"Replay group (\d+)", tail)
            episode, number, step = next(self._episodes), next(self._turns[int(group)]), 0
        exchanges = self._replays[number].exchanges
        submit = f"\n```bash\n{SUBMIT_COMMAND}\n```" * (step + 1 == len(exchanges))
        ending = self._tokenizer.encode(f"\n# @{episode}/{number}/{step}@\n```{submit}<|im_end|>").ids
        return episode, [*exchanges[step].thought, *self._opening, *exchanges[step].command, *ending]


def serve(groups: Sequence[Sequence[Replay]], delays: Delays, sockets: Sequence[socket.socket]) -> None:
    Engines(groups, delays).serve(sockets)
