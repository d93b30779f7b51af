"""The real runs as scripts: what the model said at each step, and what the sandbox answered."""

import json
import re
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
MARK = re.compile(r"@(\d+)/(\d+)/(\d+)@")
"""An episode, its replay and its step. It ends each command and each output, so neither side keeps count."""


@dataclass(frozen=True)
class Exchange:
    thought: list[int]
    command: list[int]
    output: str
    output_tokens: int

    @property
    def reply_tokens(self) -> int:
        return len(self.thought) + len(self.command)

    def cut_to(self, share: float) -> "Exchange":
        thought, command = (part[: int(len(part) * share)] for part in (self.thought, self.command))
        output = self.output[: int(len(self.output) * share)]
        return Exchange(thought, command, output, int(self.output_tokens * share))


@dataclass(frozen=True)
class Replay:
    exchanges: list[Exchange]
    passed: bool

    @property
    def tokens(self) -> int:
        return sum(each.reply_tokens + each.output_tokens for each in self.exchanges)


@dataclass(frozen=True)
class Delays:
    """In seconds."""

    token: float = 0
    prompt_token: float = 0
    command: float = 0
    sandbox_start: float = 0
    weights: float = 0
    """To write a version, and for each replica to load it."""
    trained_token: float = 0


@cache
def tokenizer_folder() -> Path:
    return Path(snapshot_download(TOKENIZER, allow_patterns=["tokenizer*.json", "*config.json"]))


def load_tokenizer() -> Tokenizer:
    return Tokenizer.from_file(str(tokenizer_folder() / "tokenizer.json"))


def read_groups(folder: Path) -> list[list[Replay]]:
    """The attempts of one model at one task are a group."""
    tokenizer = load_tokenizer()
    trials = sorted(path.parents[1] for path in folder.rglob("trajectory.json"))
    groups = groupby(trials, lambda trial: str(trial).rpartition("__")[0])
    return [[_replay(trial, tokenizer) for trial in group] for _, group in groups]


def _replay(trial: Path, tokenizer: Tokenizer) -> Replay:
    messages = json.loads((trial / "agent" / "trajectory.json").read_text())
    exchanges = []
    for said, answer in zip(messages, [*messages[1:], {}], strict=True):
        if said["role"] == "assistant":
            texts = (said["content"] or "", _command(said), output := answer.get("content") or "")
            thought, command, read = (tokenizer.encode(text.replace("```", "'''")).ids for text in texts)
            exchanges.append(Exchange(thought, command, output, len(read)))
    reward = trial / "verifier" / "reward.txt"
    return Replay(exchanges, reward.exists() and float(reward.read_text()) == 1)


def _command(message: dict[str, Any]) -> str:
    commands = []
    for call in message.get("tool_calls") or []:
        try:
            commands.append(str(json.loads(call["function"]["arguments"])["command"]))
        except (ValueError, KeyError, TypeError):
            commands.append(call["function"]["arguments"])
    return "\n".join(commands)
