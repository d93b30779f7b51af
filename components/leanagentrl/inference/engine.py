"""The HTTP client of an inference engine: one for vLLM and for the embedded sampler."""

import re
import socket
from array import array
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import aiohttp
import msgspec
import numpy as np
import orjson

from leanagentrl import bearer
from leanagentrl.errors import InfrastructureError, in_words
from leanagentrl.inference.wire import (
    ABORT,
    METRICS,
    PREFETCH,
    RUNNING,
    WAITING,
    Choice,
    CompletionRequest,
    CompletionResponse,
    ModelList,
    PrefetchRequest,
    RpcRequest,
)

REQUEST_SECONDS = 1800
HEALTH_SECONDS = 30
_KEEPALIVE_SECONDS = 10
_SILENCE_SECONDS = 45


class EngineClient:
    def __init__(self, secret: str) -> None:
        self._session = aiohttp.ClientSession(
            headers=bearer.authorization(secret) | {"Content-Type": "application/json"},
            # vLLM closes idle connections after five seconds, and a request must not race with that.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2, socket_factory=_watched_socket),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def is_healthy(self, url: str) -> bool:
        try:
            await self._call("GET", url + bearer.HEALTH, seconds=HEALTH_SECONDS)
        except InfrastructureError:
            return False
        return True

    async def requests_held(self, url: str) -> tuple[float, float]:
        """Those that are waiting, and running. A replica that does not say has none."""
        try:
            page = await self._call("GET", url + METRICS, seconds=HEALTH_SECONDS)
        except InfrastructureError:
            return 0, 0
        return _gauge(page, WAITING), _gauge(page, RUNNING)

    async def context_tokens(self, api: str) -> int:
        """`api` is the URL that ends in /v1."""
        body = await self._call("GET", f"{api}/models", seconds=HEALTH_SECONDS)
        try:
            return msgspec.json.decode(body, type=ModelList).data[0].max_model_len
        except (msgspec.DecodeError, IndexError) as error:
            raise InfrastructureError(f"{api} gave an unreadable list of models: {error}") from None

    async def complete(self, url: str, request: CompletionRequest) -> Choice:
        body = await self._call("POST", f"{url}/v1/completions", request)
        try:
            return msgspec.json.decode(body, type=CompletionResponse).choices[0]
        except msgspec.DecodeError as error:
            raise InfrastructureError(f"{url} gave an unreadable completion: {error}") from None

    async def prompt_logprobs(self, url: str, tokens: Sequence[int], cache_salt: str) -> list[float]:
        request = CompletionRequest(list(tokens), max_tokens=1, prompt_logprobs=0, cache_salt=cache_salt)
        entries = (await self.complete(url, request)).prompt_logprobs or []
        if len(entries) != len(tokens):
            raise InfrastructureError(f"{url} gave no log-probabilities for the prompt")
        return [entry[token].logprob for token, entry in zip(tokens, entries, strict=True) if entry]

    async def prefetch(self, url: str, folder: Path) -> None:
        """If it fails, the load is only slower."""
        with suppress(InfrastructureError):
            await self._call("POST", url + PREFETCH, PrefetchRequest(str(folder)))

    async def abort_requests(self, url: str) -> None:
        """If it fails, they only take longer to end."""
        with suppress(InfrastructureError):
            await self._call("POST", url + ABORT, {}, HEALTH_SECONDS)

    async def load_weights(self, url: str, folder: Path) -> None:
        """The replica must have no request in flight."""
        request = RpcRequest("reload_weights", {"weights_path": str(folder)})
        await self._call("POST", f"{url}/collective_rpc", request)

    async def _call(
        self, method: str, url: str, body: object = None, seconds: float = REQUEST_SECONDS
    ) -> bytes:
        data = None if body is None else encode(body)
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=HEALTH_SECONDS)
        try:
            async with self._session.request(method, url, data=data, timeout=timeout) as response:
                if not response.ok:
                    said = await response.text(errors="replace")
                    raise InfrastructureError(f"{url} answered {response.status}: {said:.500}")
                return await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise InfrastructureError(f"{url}: {in_words(error)}") from None


def encode(message: object) -> bytes:
    return msgspec.json.encode(message, enc_hook=_numbers)


def _numbers(values: "array[int]") -> msgspec.Raw:
    return msgspec.Raw(orjson.dumps(np.asarray(values), option=orjson.OPT_SERIALIZE_NUMPY))


def _gauge(page: bytes, name: str) -> float:
    """Prometheus's own parser would take the coordinator milliseconds for each of vLLM's pages."""
    return sum(map(float, re.findall(rb"\n%b(?:\{.*\})? (\d+)" % name.encode(), b"\n" + page)))


def _watched_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """A node that is lost closes no connection, and its requests would wait out REQUEST_SECONDS."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _KEEPALIVE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _SILENCE_SECONDS * 1000)
    return connection
