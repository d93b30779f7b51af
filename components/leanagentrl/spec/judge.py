"""The model that formalises plans, labels steps and decides claims."""

from pydantic import Field

from leanagentrl.spec.base import URL_PATTERN, Section, Text
from leanagentrl.spec.roles import Inference

KEY_VARIABLE = "LARL_JUDGE_KEY"
"""A fixed name, so that a manifest cannot send another of the user's secrets to its endpoint."""


class SecretKey(Section):
    name: Text
    """A Secret in the job's namespace."""
    key: Text
    """The entry that holds the key."""


class Endpoint(Section):
    url: str = Field(pattern=URL_PATTERN)
    """The base URL of an OpenAI-compatible API, such as `https://judge.example/v1`."""
    model: Text
    """The model's name at that endpoint."""
    key_secret: SecretKey | None = None
    """The API key on a cluster. On one machine it is read from `LARL_JUDGE_KEY`."""


class Pool(Inference):
    model: Text | None = None
    """A model on the Hugging Face Hub, a folder, or the URL of a git repository. The default is
    `spec.model`, frozen as it starts."""
    revision: Text | None = None
    """The Hub branch, tag or commit of `model`. For git, a whole commit hash."""


class Judge(Section):
    exactly_one_of = ("endpoint", "pool")

    endpoint: Endpoint | None = None
    """A judge that is served elsewhere."""
    pool: Pool | None = None
    """Replicas that the job starts for its judge."""
    context_tokens: int = Field(default=32_768, ge=4096)
    """The judge's context. Longer evidence is judged in parts. A pool that holds less lowers it."""
    temperature: float = Field(default=0.0, ge=0, le=2)
    """The judge's sampling temperature."""
    calls: int = Field(default=32, ge=1, le=4096)
    """Calls that one rollout worker has open at once."""
    call_seconds: float = Field(default=300, gt=0)
    """The time that one call may take."""
