"""The demo's episodes, sampled by transformers' `generate` and scored by our sandboxes and Lean."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from leanagentrl.agent.chat import Chat
from leanagentrl.agent.shell_environment import shell_environment
from leanagentrl.concurrency import all_or_none
from leanagentrl.episode.records import SHELL_TOOL, Action, Episode, Step
from leanagentrl.run.checks import load_tasks
from leanagentrl.run.model_files import ModelFiles
from leanagentrl.sandbox.local import local_sandboxes
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml
from leanagentrl.tasks.task import Task
from leanagentrl.toolchain import cache_dir

DEMO = Path(__file__).parents[2] / "examples" / "demo.yaml"
SPEC = read_yaml(DEMO, Job).spec
GOAL = 0.8
WORTH_TESTING = 0.5
"""Weights are tried on the held-out tasks once a training batch has passed this often."""


@dataclass
class Transcript:
    prompt: list[int]
    tokens: list[int] = field(default_factory=list)
    sampled: list[int] = field(default_factory=list)
    """1 for each of `tokens` that the model chose."""
    commands: list[str] = field(default_factory=list)
    reply: list[int] = field(default_factory=list)
    owed: list[int] = field(default_factory=list)
    """What the template puts before the next reply."""


class Chores:
    def __init__(self) -> None:
        folder = ModelFiles(SPEC.model, "spec.model.name", DEMO.parent).fetch_description()
        self._chat = Chat(folder, SPEC.model.chat_template)
        self._sandboxes = local_sandboxes(SPEC.sandbox)
        self.training, self.held_out = load_tasks(SPEC, DEMO.parent, cache_dir() / "tasks")

    def sample(self, model: Any, tasks: Sequence[Task]) -> list[Transcript]:
        """The demo shows no output, so one call of `generate`, with one cache, can write every turn."""
        rows = [
            Transcript(self._chat.opening([{"role": "user", "content": t.instruction}], None)) for t in tasks
        ]

        def force(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            for row, its_scores in zip(rows, scores, strict=True):
                if row.owed:
                    its_scores.fill_(-torch.inf)[row.owed[0]] = 0
            return scores

        def are_over(tokens: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            return torch.tensor(list(map(self._take, rows, tokens[:, -1].tolist())))

        prompts = self._chat.tokenizer.pad({"input_ids": [row.prompt for row in rows]}, padding_side="left")
        model.generate(
            **prompts.convert_to_tensors("pt"),
            do_sample=True,
            top_k=0,
            use_cache=True,
            eos_token_id=None,
            max_new_tokens=2 * SPEC.agent.max_steps * SPEC.agent.max_reply_tokens,
            logits_processor=[force],
            stopping_criteria=[are_over],
        )
        return rows

    async def play(self, tasks: Sequence[Task], rows: Sequence[Transcript]) -> list[Episode]:
        room = asyncio.Semaphore(SPEC.rollout.episodes)

        async def play_one(task: Task, row: Transcript) -> Episode:
            async with room, shell_environment(self._sandboxes, task, SPEC.sandbox) as shell:
                steps = [
                    Step(each, await shell.act([Action(SHELL_TOOL, {"command": each})]))
                    for each in row.commands
                ]
                return Episode(steps, await shell.grade(), "steps", shell.initial_checks)

        return await all_or_none(map(play_one, tasks, rows))

    async def held_out_pass_rate(self, model: Any) -> float:
        episodes = await self.play(self.held_out, self.sample(model, self.held_out))
        return sum(episode.passed for episode in episodes) / len(episodes)

    def _take(self, row: Transcript, token: int) -> bool:
        """Says whether the episode is over."""
        if len(row.commands) == SPEC.agent.max_steps:
            return True
        row.tokens.append(token)
        row.sampled.append(int(not row.owed))
        if row.owed:
            del row.owed[0]
            return False
        row.reply.append(token)
        command, ended, _ = self._chat.text(row.reply).partition("\n")
        if ended or token in self._chat.end_tokens or len(row.reply) == SPEC.agent.max_reply_tokens:
            row.commands.append(command.strip())
            row.reply, row.owed = [], self._chat.bridge(row.reply, [{"role": "user", "content": ""}], None)
        return len(row.commands) == SPEC.agent.max_steps
