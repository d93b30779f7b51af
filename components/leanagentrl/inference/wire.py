"""The part of vLLM's HTTP interface that is used. The embedded sampler serves the same."""

from collections.abc import Sequence

from msgspec import Struct

MODEL = "policy"
PREFETCH = "/prefetch"
"""Ours, and not vLLM's: it reads a folder of weights into the node's page cache."""
ABORT = "/abort_requests"
"""Ends every request, with the tokens that it has so far and this reason."""
ABORTED = "abort"
METRICS = "/metrics"
WAITING, RUNNING = "vllm:num_requests_waiting", "vllm:num_requests_running"


class CompletionRequest(Struct, frozen=True):
    prompt: Sequence[int]
    """A client's is an array. A long episode's is slow to build and to encode as a list."""
    max_tokens: int
    temperature: float = 1.0
    stop: list[str] = []
    stop_token_ids: list[int] = []
    prompt_logprobs: int | None = None
    cache_salt: str | None = None
    model: str = MODEL
    logprobs: int = 0
    return_token_ids: bool = True


class Logprobs(Struct, frozen=True):
    token_logprobs: list[float]


class PromptLogprob(Struct, frozen=True):
    logprob: float


class Choice(Struct, frozen=True):
    token_ids: list[int]
    logprobs: Logprobs
    finish_reason: str
    prompt_logprobs: list[dict[int, PromptLogprob] | None] | None = None


class CompletionResponse(Struct, frozen=True):
    choices: list[Choice]


class ServedModel(Struct, frozen=True):
    max_model_len: int


class ModelList(Struct, frozen=True):
    data: list[ServedModel]


class PrefetchRequest(Struct, frozen=True):
    folder: str


class RpcRequest(Struct, frozen=True):
    method: str
    kwargs: dict[str, str]
