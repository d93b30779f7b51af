"""An update of SmolLM2-135M on the CPU, beside that of TRL's GRPOTrainer on the same batch.

Both compute in the type that is quicker on this processor, with float32 weights, fused AdamW and the same
tuning of malloc. Each runs in a fresh process, and its second update is timed. TRL's passes have next to no
padding. Every step has an advantage, so ours can skip none. A token counts once in each branch that holds it.
"""

import json
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from datasets import Dataset
from measuring import on_real_runs, report
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from leanagentrl.episode.journal import Sample, write_tokens
from leanagentrl.episode.recording import Recording
from leanagentrl.episode.trace import Trace
from leanagentrl.inference.memory import keep_freed_memory
from leanagentrl.inference.precision import compute_type
from leanagentrl.learner.rank import join
from leanagentrl.learner.sharding import load_mapped
from leanagentrl.learner.trainer import Trainer
from leanagentrl.learner.update import plan_update
from leanagentrl.spec.job import JobSpec

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_TOKENS = 3072
UPDATES = 2
CPU = torch.device("cpu")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    """The process's peak."""


class Clock(TrainerCallback):
    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._started = time.perf_counter(), time.process_time()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        wall, cpu = self._started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        self.cost = Cost(time.perf_counter() - wall, time.process_time() - cpu, peak)


def ours(samples: list[Sample], checkpointing: bool) -> Cost:
    keep_freed_memory()
    settings = {"activationCheckpointing": checkpointing}
    spec = JobSpec.model_validate(
        {"model": {"name": MODEL}, "tasks": {"train": [{"path": "none"}]}, "learner": settings}
    )
    join(dist.HashStore(), 0, 1, CPU)
    trainer, clock = Trainer(spec, partial(load_mapped, MODEL), CPU), Clock()
    for version in range(UPDATES):
        clock.on_step_begin()
        update, (passes,) = plan_update(spec, samples, version, trainer.capacity, must_agree=False)
        assert not trainer.update(update, passes).skipped
        clock.on_step_end()
    return clock.cost


def trl(samples: list[Sample], checkpointing: bool, rows_at_once: int) -> Cost:
    """It gets a row for each branch in place of what it would generate, and does all the rest itself."""
    keep_freed_memory()
    rows = [(branch, sample.advantages[0]) for sample in samples for branch in sample.trace().branches()]
    prompt = min(int(branch.sampled.argmax()) for branch, _ in rows)

    def padded(column: Callable[[Trace], np.ndarray]) -> torch.Tensor:
        return pad_sequence([torch.tensor(column(branch)).long() for branch, _ in rows], batch_first=True)

    tokens, present = padded(lambda each: each.tokens), padded(lambda each: np.ones(len(each)))
    batch = {
        "prompt_ids": tokens[:, :prompt],
        "prompt_mask": present[:, :prompt],
        "completion_ids": tokens[:, prompt:],
        "completion_mask": present[:, prompt:],
        "tool_mask": padded(lambda each: each.sampled)[:, prompt:],
        "advantages": torch.tensor([advantage for _, advantage in rows]),
        "num_items_in_batch": torch.tensor(sum(sample.sampled_tokens for sample in samples)),
    }

    class GivenTheBatch(GRPOTrainer):
        def _generate_and_score_completions(self, _: object) -> dict[str, torch.Tensor]:
            return dict(batch)

    with tempfile.TemporaryDirectory() as folder:
        settings = GRPOConfig(
            folder,
            use_cpu=True,
            bf16=compute_type(None, CPU) == torch.bfloat16,
            model_init_kwargs={"dtype": "float32"},
            optim="adamw_torch_fused",
            activation_checkpointing=checkpointing,
            per_device_train_batch_size=rows_at_once,
            gradient_accumulation_steps=len(rows) // rows_at_once,
            generation_batch_size=2 * len(rows),
            num_generations=2,
            max_steps=UPDATES,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        # Set afterwards, since it would refuse a group of one.
        settings.generation_batch_size = settings.num_generations = len(rows)
        settings.steps_per_generation = settings.gradient_accumulation_steps
        clock, prompts = Clock(), Dataset.from_dict({"prompt": ["unused"] * UPDATES})
        GivenTheBatch(MODEL, lambda **_: [], settings, prompts, callbacks=[clock]).train()
    return clock.cost


def measured(learner: Callable[..., Cost], samples: list[Sample], *settings: int) -> Cost:
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, partial(os.dup2, 2, 1)) as process:
        cost = process.submit(learner, samples, *settings).result()
    print(f"{learner.__name__}{settings}: {cost}", file=sys.stderr, flush=True)
    return cost


def compare(name: str, traces: list[Trace], rows_at_once: int, target: float, memory: bool = False) -> None:
    """TRL is fastest with no activation checkpointing, and leanest with it."""
    tokens = sum(len(branch) for trace in traces for branch in trace.branches())
    advantages = [[(-1.0) ** index] * (1 + trace.steps.max()) for index, trace in enumerate(traces)]
    with tempfile.TemporaryDirectory() as folder:
        samples = write_tokens(Path(folder, "group"), traces, advantages)
        fastest = measured(trl, samples, False, rows_at_once)
        pairs = {name: (measured(ours, samples, False), fastest)}
        if memory:
            leanest = measured(ours, samples, True)
            pairs[f"{name}, ours checkpointed"] = (leanest, fastest)
            pairs[f"{name}, both checkpointed"] = (leanest, measured(trl, samples, True, rows_at_once))
    for label, (our, their) in pairs.items():
        speeds = tokens / our.seconds, tokens / their.seconds
        report(f"learner: tokens a second, {label}", *speeds, speeds[0] / speeds[1], target)
        if memory:
            report(
                f"learner: peak GB, {label}",
                our.gigabytes,
                their.gigabytes,
                their.gigabytes / our.gigabytes,
                2,
            )


def reply_of(tokens: list[int], step: int) -> Trace:
    return Trace.of_reply(tokens, [-10.0] * len(tokens), [0] * len(tokens), step)


def made_up(episodes: int, prompt: int, turns: int, thinking: int, command: int, output: int) -> list[Trace]:
    """A turn's thinking is dropped from the history that later turns see."""
    rng = random.Random(0)

    def text(about: int) -> list[int]:
        return rng.choices(range(100, 40_000), k=rng.randint(about * 3 // 4, about * 5 // 4))

    opening, traces = text(prompt), []
    for _ in range(episodes):
        recording, context = Recording(), opening
        for step in range(turns):
            action = text(command)
            recording.add(context, reply_of(text(thinking) + action, step))
            context = context + action + text(output)
        traces.append(recording.trace())
    return traces


def real_runs(folder: Path) -> None:
    """The longest run that fits whole, by itself: in long runs the shared prompt is next to nothing."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL, model_max_length=sys.maxsize)
    traces = []
    for path in sorted(folder.rglob("trajectory.json")):
        if path.stat().st_size > 10 * REAL_TOKENS:
            continue
        parts = []
        for step, message in enumerate(json.loads(path.read_text())):
            calls = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
            tokens = tokenizer.encode("\n".join([message["content"] or "", *calls]))
            parts.append(
                reply_of(tokens, step) if message["role"] == "assistant" else Trace.of_context(tokens)
            )
        traces.append(Trace.join(parts))
    longest = max((trace for trace in traces if len(trace) <= REAL_TOKENS), key=len)
    compare(f"a real run of {len(longest):,} tokens", [longest], 1, 1.3, memory=True)


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    compare("short episodes with a shared prompt", made_up(8, 384, 3, 0, 16, 16), 2, 2)
    compare("rewritten histories", made_up(1, 256, 5, 64, 24, 48), 1, 2)
    on_real_runs(real_runs)
