"""TRL's GRPOTrainer on the demo: the same batches and clipping, and α, β and γ summed into one score."""

import asyncio
import itertools
import sys
import tempfile
import time
from typing import Any

import torch
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from benchmarks.race.chores import GOAL, SPEC, WORTH_TESTING, Chores
from leanagentrl.credit.summed import summed_score
from leanagentrl.inference.memory import keep_freed_memory
from leanagentrl.inference.precision import compute_type
from leanagentrl.verifier.pool import LeanPool


class Peer(TrainerCallback):
    """Its clock stands still while it is tried on the held-out tasks."""

    def __init__(self, started: float, limit: float, runner: asyncio.Runner, pool: LeanPool) -> None:
        self._started, self._limit, self._runner, self._pool = started, limit, runner, pool
        self._chores = Chores()
        self.tasks = {task.name: task for task in self._chores.training}
        self._pass_rate = self._best_pass_rate = 0.0
        self.seconds: float | None = None

    def roll_out(self, names: list[str], trainer: GRPOTrainer) -> dict[str, Any]:
        tasks, size = [self.tasks[name] for name in names], SPEC.training.group_size
        rows = self._chores.sample(trainer.model, tasks)
        episodes = self._runner.run(self._chores.play(tasks, rows))
        self._pass_rate = sum(episode.passed for episode in episodes) / len(episodes)
        groups = (
            self._runner.run(self._pool.score(episodes[at : at + size], tasks[at].workflow, SPEC.rewards))
            for at in range(0, len(tasks), size)
        )
        return {
            "prompt_ids": [row.prompt for row in rows],
            "completion_ids": [row.tokens for row in rows],
            "env_mask": [row.sampled for row in rows],
            "logprobs": None,
            "score": list(map(summed_score, itertools.chain(*(group.verdicts for group in groups)))),
        }

    def on_step_end(self, _: Any, state: Any, control: Any, model: Any, **__: Any) -> None:
        ended = time.time()
        seconds = ended - self._started
        print(f"TRL, update {state.global_step}: {self._pass_rate:.0%} at {seconds:.0f} s", file=sys.stderr)
        self._best_pass_rate = max(self._best_pass_rate, self._pass_rate)
        if self._best_pass_rate >= WORTH_TESTING:
            if self._runner.run(self._chores.held_out_pass_rate(model)) >= GOAL:
                self.seconds = seconds
            self._started += time.time() - ended
        control.should_training_stop = self.seconds is not None or seconds > self._limit


def train(seed: int, learning_rate: float, limit: float, started: float) -> float | None:
    keep_freed_memory()
    training = SPEC.training
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        pool = runner.run(LeanPool(1).__aenter__())
        settings = GRPOConfig(
            folder,
            seed=seed,
            use_cpu=True,
            bf16=compute_type(None, torch.device("cpu")) == torch.bfloat16,
            model_init_kwargs={"dtype": "float32"},
            optim="adamw_torch_fused",
            activation_checkpointing=False,
            per_device_train_batch_size=training.tasks_per_update * training.group_size,
            num_generations=training.group_size,
            learning_rate=learning_rate,
            lr_scheduler_type="constant",
            epsilon=training.clip_low,
            epsilon_high=training.clip_high,
            max_steps=10_000,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        peer = Peer(started, limit, runner, pool)
        prompts = Dataset.from_dict({"prompt": list(peer.tasks)})
        GRPOTrainer(
            SPEC.model.name,
            lambda score, **_: score,
            settings,
            prompts,
            callbacks=[peer],
            rollout_func=peer.roll_out,
        ).train()
        runner.run(pool.__aexit__(None, None, None))
    return peer.seconds
