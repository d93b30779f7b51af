"""How the policy's replicas and the judge's are started, on a cluster and on one machine."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from leanagentrl.manifests.names import SECRET_VARIABLE
from leanagentrl.spec.job import JobSpec
from leanagentrl.spec.roles import Inference
from leanagentrl.spec.sources import Model

EngineRole = Literal["inference", "judge"]

JUDGE_NAME = "judge"
"""The model's name in a request to the pool."""
# A schema binds the reply from its first token, so the template must not leave a thought open.
JUDGE_TEMPLATE_OPTIONS = {"enable_thinking": False}

_FIELDS = {"inference": "spec.inference", "judge": "spec.judge.pool"}


@dataclass(frozen=True)
class Engine:
    """The replicas of one role."""

    role: EngineRole
    settings: Inference
    model: Model
    spec: JobSpec

    @property
    def field(self) -> str:
        return _FIELDS[self.role]

    @property
    def secret_variable(self) -> str:
        """An argument would show in `ps`."""
        return "VLLM_API_KEY" if self.settings.uses_vllm else SECRET_VARIABLE

    @property
    def environment(self) -> dict[str, str]:
        return {
            # This opens the routes that load new weights, to callers with no key: hence the pod's guard.
            "VLLM_SERVER_DEV_MODE": "1" if self.role == "inference" else "0",
            "VLLM_NO_USAGE_STATS": "1",
            "DO_NOT_TRACK": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }

    def command(self, python: str, model: str, host: str, port: int) -> list[str]:
        """`model` is a folder. Either engine takes `--seed` after this."""
        shared: dict[str, object] = {"host": host, "port": port}
        if self.role == "judge":
            shared["chat-template"] = self.model.chat_template
        if not self.settings.uses_vllm:
            own = {"model": model, "role": self.role, "precision": self.spec.learner.precision}
            return [python, "-m", "leanagentrl.inference.server", *_flags(own | shared)]
        shared["tensor-parallel-size"] = self.settings.gpus or 1
        shared["generation-config"] = "vllm"  # None of the model's own sampling defaults.
        options = _vllm_judge() if self.role == "judge" else _vllm_policy(self.spec)
        return ["vllm", "serve", model, *_flags(shared | options), *self.settings.vllm_args]


def engines(spec: JobSpec) -> list[Engine]:
    policy = None if spec.model.endpoint else Engine("inference", spec.inference, spec.model, spec)
    return [engine for engine in (policy, judge_engine(spec)) if engine]


def judge_engine(spec: JobSpec) -> Engine | None:
    """The judge's pool, if the job starts one."""
    if not (spec.rewards.beta and spec.judge and (pool := spec.judge.pool)):
        return None
    model = Model(name=pool.model) if pool.model else spec.model
    return Engine("judge", pool, model.model_copy(update={"revision": pool.revision or model.revision}), spec)


def _vllm_policy(spec: JobSpec) -> dict[str, object]:
    return {
        "served-model-name": "policy",
        "dtype": spec.learner.precision or "bfloat16",
        "logprobs-mode": "processed_logprobs",  # The learner needs the distribution that was sampled from.
        "max-model-len": spec.agent.max_context_tokens or "auto",  # The most that fits in memory.
    }


def _vllm_judge() -> dict[str, object]:
    return {
        "served-model-name": JUDGE_NAME,
        # vLLM stops on a number above the model's limit, which the operator cannot know. The run asks what
        # the replicas hold, and keeps its questions within that and `judge.contextTokens`.
        "max-model-len": "auto",
        # Where white space is free, a model may write it until its reply is cut off.
        "structured-outputs-config": json.dumps({"backend": "guidance", "disable_any_whitespace": True}),
        "default-chat-template-kwargs": json.dumps(JUDGE_TEMPLATE_OPTIONS),
    }


def _flags(options: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items() if value is not None]
