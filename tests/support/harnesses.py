"""What the tests of the gateway and of harnesses share."""

import json
import shlex
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

from leanagentrl.agent.shell_environment import shell_environment
from leanagentrl.agent.token_conversation import TokenConversation
from leanagentrl.episode.records import Evidence
from leanagentrl.harness.agent import HarnessAgent
from leanagentrl.harness.session import Session
from leanagentrl.harness.workspace import Workspace
from leanagentrl.run.playing import GroupRequest
from leanagentrl.run.worker import RolloutWorker
from leanagentrl.sandbox.bubblewrap import Bubblewrap
from leanagentrl.spec.method import Agent
from leanagentrl.verifier.pool import LeanPool
from tests.support.engines import SECRET, ActingRouter
from tests.support.models import write_model

BASH = {
    "type": "function",
    "function": {
        "name": "bash",
        "description": "Runs a command.",
        "parameters": {"type": "object", "properties": {"command": {"type": "string"}}},
    },
}


def call(command, tool="bash"):
    return f"<tool_call>{json.dumps({'name': tool, 'arguments': {'command': command}})}</tool_call>"


def typed(*lines, complete=False):
    """A reply to Terminus."""
    commands = [{"keystrokes": f"{line}\n", "duration": 0.5} for line in lines]
    return json.dumps({"analysis": "", "plan": "", "commands": commands, "task_complete": complete})


def in_turn(*replies):
    """A script that gives these replies, whatever it is asked."""
    left = iter(replies)
    return lambda prompt: next(left)


def own_harness(does):
    """The command of a harness that does this."""
    source = Path(__file__).with_name("own_harness.py").read_text()
    return shlex.join(["exec", "/usr/bin/python3", "-c", f"{source}\n{does}"])


def without_sandbox(chat, router, seconds=60, **settings):
    """A session in a world where nothing changes, with its conversation and its workspace."""

    async def act(actions):
        return Evidence([], {}, [])

    workspace = Workspace(SimpleNamespace(act=act, ending=None, seconds_left=seconds), 1000)
    conversation = TokenConversation(chat, router)
    return Session(conversation, workspace, Agent(**settings), 0.7), conversation, workspace


def trained(trace):
    """For each step, the tokens that the learner reads before it, and those that it trains on."""
    found = {}
    for branch in trace.branches():
        for step in set(branch.steps[branch.sampled].tolist()):
            places = (branch.steps == step).nonzero()[0]
            assert step not in found
            found[step] = (branch.tokens[: places[0]].tolist(), branch.tokens[places].tolist())
    return [found[step] for step in range(len(found))]


async def play_group(spec, model, task, episodes, path, replicas=None):
    """With the real rollout worker, sandboxes and Lean."""
    async with LeanPool(1) as pool:
        worker = RolloutWorker(spec, model, SECRET, Bubblewrap(spec.sandbox), lambda: nullcontext(pool), None)
        if replicas:
            await worker.serve(replicas, [])
        return await worker.run_group(GroupRequest(task, episodes, spec.agent.temperature), path)


async def play_episode(harness, chat, task, sandboxes, limits, script, **settings):
    """The episode, its trace, and the router that played the model."""
    router = ActingRouter(chat.tokenizer, script)
    agent = HarnessAgent(harness, Agent(**settings), limits.output_bytes)
    async with shell_environment(sandboxes, task, limits) as environment:
        return *await agent.play(task.instruction, environment, TokenConversation(chat, router), 1.0), router


def write_roomy_model(folder):
    """Its context holds a real harness's prompt, at a token a byte."""
    config = write_model(folder) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"max_position_embeddings": 2**20}))
    return folder
