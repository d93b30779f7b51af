"""A job with all that it names found and checked. The cheapest checks come first."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from leanagentrl.agent.endpoint import reach_model
from leanagentrl.errors import InputError
from leanagentrl.games.tasks import GameTask
from leanagentrl.harness.check import check_harness, check_model_suits
from leanagentrl.inference.api import ApiAccess
from leanagentrl.judge.client import JudgeAccess, reach_endpoint
from leanagentrl.manifests.engines import EngineRole
from leanagentrl.run.checks import check_judge_is_named, check_needs, check_with_lean, load_tasks
from leanagentrl.run.judge_pool import check_template
from leanagentrl.run.model_files import ModelFiles, check_models, model_files
from leanagentrl.run.model_pins import keep_pins, read_pins
from leanagentrl.sandbox.base import Sandboxes
from leanagentrl.spec.job import Job, JobSpec
from leanagentrl.spec.method import LeanFile
from leanagentrl.tasks.task import Task
from leanagentrl.verifier.base import Verifier
from leanagentrl.verifier.custom import CustomLean, read_custom

_PROBE_TEXT = (
    "List the files, then run the tests:\n$ ls src\nmain.py\n$ pytest -q\n2 passed in 0.1s\n$ cp main.py"
)


@dataclass(frozen=True)
class Plan:
    job: Job
    model: Path | ApiAccess
    """Its folder, or the endpoint that serves it."""
    train_tasks: list[Task]
    eval_tasks: list[Task]
    probe: list[int]
    endpoint: JudgeAccess | None = None
    """The judge, if it is served elsewhere."""
    judge_model: Path | None = None
    """The model of the judge's pool, if the job starts one."""

    def folder_of(self, role: EngineRole) -> Path:
        folder = self.judge_model if role == "judge" and self.judge_model else self.model
        assert isinstance(folder, Path), "a model at an endpoint has no replicas"
        return folder


def make_plan(
    job: Job,
    base: Path,
    sandboxes: Sandboxes,
    verifier: Callable[[], Verifier],
    tasks_cache: Path,
    pinned_in: Path | None = None,
) -> Plan:
    """It downloads no weights and writes no pins: `fetch_weights` does, once nothing more can be wrong."""
    spec = job.spec
    train_tasks, eval_tasks = load_tasks(spec, base, tasks_cache)
    pins = read_pins(pinned_in, spec.model) if pinned_in else {}
    check_models(spec, base, pins)
    tasks = train_tasks + eval_tasks
    check_judge_is_named(spec, tasks)
    endpoint = asyncio.run(reach_endpoint(spec.judge)) if spec.judge and spec.rewards.beta else None
    check_needs(sandboxes, [task for task in tasks if not isinstance(task, GameTask)])
    if spec.harness:
        check_harness(spec.harness, spec.agent)
    files = model_files(spec, base, pins)
    model, probe = _find_model(spec, files.get("inference"))
    judge_model = None
    if judge := files.get("judge"):
        judge_model = judge.fetch_description()
        check_template(judge_model, judge.model.chat_template)
    check_with_lean(spec, tasks, verifier)
    job = with_lean_inline(job, read_custom(spec.rewards.lean, base))
    return Plan(job, model, train_tasks, eval_tasks, probe, endpoint, judge_model)


def fetch_weights(plan: Plan, base: Path, pinned_in: Path | None = None) -> None:
    spec, folders = plan.job.spec, {}
    for role, files in model_files(spec, base).items():
        folders[files.model] = plan.folder_of(role)
        files.fetch_weights(plan.folder_of(role))
    if pinned_in:
        keep_pins(pinned_in, spec.model, folders)


def with_lean_inline(job: Job, custom: CustomLean | None) -> Job:
    """So that the run directory keeps the rules that paid its rewards."""
    lean = LeanFile(source=custom.source) if custom else None
    return with_spec(job, rewards=job.spec.rewards.model_copy(update={"lean": lean}))


def with_spec(job: Job, **changes: object) -> Job:
    return job.model_copy(update={"spec": job.spec.model_copy(update=changes)})


def _find_model(spec: JobSpec, files: ModelFiles | None) -> tuple[Path | ApiAccess, list[int]]:
    """With the probe's tokens."""
    if files:
        folder = files.fetch_description()
        return folder, _check_agent(spec, folder)
    return asyncio.run(reach_model(spec)), []


def _check_agent(spec: JobSpec, model: Path) -> list[int]:
    """Gives the probe's tokens."""
    # These take seconds to import, and a mistake in the manifest should not wait for that.
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING

    from leanagentrl.agent.chat import Chat, check_carries_episodes
    from leanagentrl.learner.support import choose_packing

    try:
        chat = Chat(model, spec.model.chat_template, spec.agent.max_context_tokens)
    except (OSError, ValueError) as error:
        raise InputError(
            f"spec.model.name: transformers cannot load {spec.model.name}: {error!s:.200}"
        ) from None
    check_carries_episodes(chat, spec.agent)
    if spec.harness:
        check_model_suits(spec.harness, chat.reader.calls_tools)
    if type(chat.config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise InputError(f"spec.model.name: {spec.model.name} is not a causal language model")
    choose_packing(chat.config, spec.learner)
    return list(chat.tokenizer.encode(_PROBE_TEXT))
