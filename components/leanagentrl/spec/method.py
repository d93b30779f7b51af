"""The parts of a job that say how the model acts and learns."""

from typing import Literal

from pydantic import Field

from leanagentrl.spec.base import Section, Text
from leanagentrl.spec.workflow import Workflow

PLAN_TRIES = 2
SPARE_TIME_REPLACEMENTS = 3
MAX_LEAN_BYTES = 2**18


class Agent(Section):
    actions: Literal["tools", "text", "command"] | None = None
    """`tools`: the model's native tool calls. `text`: fenced bash blocks. `command`: the whole reply is the
    command. The default is `tools` if the chat template has them, and otherwise `text`."""
    system_prompt: str | None = None
    """Replaces the built-in system prompt. An empty string gives none."""
    max_steps: int = Field(default=64, ge=1, le=10_000)
    """Replies in an episode."""
    plan: bool = True
    """Under a workflow that a judge segments, the agent explores and writes a plan before it works."""
    max_plan_steps: int | None = Field(default=None, ge=1)
    """Replies before the plan is demanded. The default is a quarter of `maxSteps`, up to 16."""
    max_reply_tokens: int = Field(default=4096, ge=1)
    """Tokens in one reply."""
    max_episode_tokens: int | None = Field(default=None, ge=1)
    """Tokens in all of an episode's replies. By default only `maxSteps` and `maxReplyTokens` bound them."""
    max_context_tokens: int | None = Field(default=None, ge=64)
    """Tokens in the model's context. The default is the model's own limit, up to 32,768."""
    compact: bool = True
    """When its context is nearly full, the agent sums up, plans again, and goes on in a fresh one."""
    temperature: float = Field(default=1.0, ge=0.01, le=2)
    """The sampling temperature in training."""
    stop: list[Text] = Field(default=[], max_length=16)
    """Strings that end a reply, beside the model's own end-of-turn tokens."""

    @property
    def plan_steps(self) -> int:
        return self.max_plan_steps or min(max(1, self.max_steps // 4), 16)


class LeanFile(Section):
    exactly_one_of = ("path", "source")

    path: Text | None = None
    """A Lean file. A relative path starts where those of tasks do."""
    source: str | None = Field(default=None, min_length=1, max_length=MAX_LEAN_BYTES)
    """The file's text."""


class Rewards(Section):
    beta: bool = True
    """`false` pays no β, and so needs no stages and no judge."""
    gamma: bool = True
    """`false` pays no γ. The rules are still counted."""
    gate: bool = True
    """`false` pays β and γ in every group."""
    beta_weight: float = Field(default=0.2, ge=0)
    """The weight of β."""
    beta_pass_bonus: float = Field(default=0.3, ge=0)
    """Added to the weight of β in an episode that passes."""
    gamma_weight: float = Field(default=1.0, ge=0)
    """The weight of γ."""
    gate_pass_rate: float = Field(default=0.75, ge=0, le=1)
    """β and γ count in a group whose pass rate is 0, or at least this."""
    lean: LeanFile | None = None
    """Your own predicates and γ rules."""

    def need_judge(self, workflow: Workflow | None) -> bool:
        return self.beta and workflow is not None and workflow.judged


class Training(Section):
    updates: int = Field(default=100, ge=1)
    """Optimiser steps in the run."""
    tasks_per_update: int = Field(default=32, ge=1, le=4096)
    """Groups in a batch, each of one task."""
    group_size: int = Field(default=8, ge=2, le=1024)
    """Episodes in a group."""
    estimator: Literal["stage", "outcome", "summed", "turn", "monte-carlo"] = "stage"
    """`stage`: the step reward, normalised within each stage. `outcome`: GRPO on α alone. `summed`: GRPO on
    one score an episode, the sum of α and its stages' β and γ. For games, `turn` (which `stage` means there):
    the oracle's verdict, normalised within each turn; and `monte-carlo`."""
    monte_carlo_rollouts: int = Field(default=4, ge=1, le=1024)
    """For `monte-carlo`: the rollouts that estimate each state's success rate."""
    std_floor: float = Field(default=0.5, gt=0)
    """The least divisor of an advantage, so that a near-uniform group cannot give huge ones."""
    max_staleness: int = Field(default=1, ge=0, le=64)
    """The most updates by which a trained token's weights may lag. 0 is synchronous."""
    replacements: int | None = Field(default=None, ge=0, le=64)
    """Fresh groups that are tried in turn in the place of one with no signal, while its batch waits.
    0 replaces none. The default is up to 3, and only in time that the learner spends on earlier batches."""
    learning_rate: float = Field(default=1e-6, gt=0, lt=1)
    """AdamW's learning rate."""
    schedule: Literal["constant", "linear"] = "constant"
    """`linear` lowers the learning rate evenly, to zero after the last update."""
    weight_decay: float = Field(default=0.0, ge=0)
    """AdamW's weight decay."""
    max_grad_norm: float = Field(default=1.0, gt=0)
    """Gradients are scaled down to this norm."""
    clip_low: float = Field(default=0.2, gt=0, lt=1)
    """The probability ratio is clipped below at 1 minus this."""
    clip_high: float = Field(default=0.28, gt=0)
    """The probability ratio is clipped above at 1 plus this."""
    kl_weight: float = Field(default=0.0, ge=0)
    """The weight of the KL term to the starting model. Above 0, the learner holds a second copy."""
    logprob_tolerance: float = Field(default=0.1, gt=0)
    """The run stops if sampler and learner, on the same weights, differ by more nats a token on average."""


class Evaluation(Section):
    every: int | None = Field(default=None, ge=1)
    """Also run the held-out tasks after each this many updates."""
    episodes_per_task: int = Field(default=1, ge=1, le=1024)
    """Episodes of each held-out task: the k of mean@k and pass@k."""
    temperature: float | None = Field(default=None, ge=0.01, le=2)
    """The sampling temperature. The default is the agent's."""


class Checkpoints(Section):
    every_seconds: float = Field(default=600, ge=0)
    """A checkpoint follows the first update that ends this long after the last one, and the final update."""
    keep: int = Field(default=2, ge=1)
    """Checkpoints to keep."""
