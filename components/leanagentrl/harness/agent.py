"""Plays an episode with an outside harness."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from leanagentrl.agent.conversation import Conversation
from leanagentrl.agent.shell_environment import ShellEnvironment
from leanagentrl.episode.records import Ending, Episode
from leanagentrl.episode.trace import Trace
from leanagentrl.errors import InfrastructureError
from leanagentrl.gateway.server import gateway
from leanagentrl.harness.beside import run_beside, sandbox_route
from leanagentrl.harness.inside import PORT, run_inside, stop_inside
from leanagentrl.harness.launch import Exit, Limits, launch
from leanagentrl.harness.session import Session
from leanagentrl.harness.steps import renumbered, steps_of
from leanagentrl.harness.terminal import bring_tmux, overlook_terminal
from leanagentrl.harness.workspace import Workspace
from leanagentrl.sandbox.base import SandboxRuinedError
from leanagentrl.spec.harness import Harness
from leanagentrl.spec.method import Agent

_GAVE_UP = "the harness gave up waiting for the model"
_OWN_FAILURES = range(1, 128)
"""The exit codes of a harness that nobody killed. One that is killed also drops its requests."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HarnessAgent:
    harness: Harness
    settings: Agent
    output_bytes: int

    async def play(
        self, instruction: str, environment: ShellEnvironment, conversation: Conversation, temperature: float
    ) -> tuple[Episode, Trace]:
        tools = conversation.calls_tools and self.settings.actions in (None, "tools")
        limits = Limits(
            conversation.context_tokens, self.settings.max_reply_tokens, environment.command_seconds, tools
        )
        async with aclosing(Workspace(environment, self.output_bytes)) as workspace:
            await self._prepare(workspace)
            session = Session(conversation, workspace, self.settings, temperature)
            ending = await self._run(instruction, limits, session, workspace)
            await workspace.look()
            steps = steps_of(session.exchanges.all, await workspace.looks(), workspace.ran, self.harness.name)
        ordered = list(steps.values())
        if ending == "submitted" and not ordered[-1].final:
            if session.let_down:
                raise InfrastructureError(_GAVE_UP)
            ending = "harness" if session.tokens_left > 0 else "tokens"
        passed = await environment.grade()
        episode = Episode(ordered, passed, ending, environment.initial_checks)
        return episode, renumbered(conversation.trace(), list(steps))

    async def _prepare(self, workspace: Workspace) -> None:
        try:
            await workspace.try_bashrc()
            if self.harness.name == "terminus-2":
                await bring_tmux(workspace.environment.shell)
        except SandboxRuinedError as error:  # The agent has done nothing yet.
            raise InfrastructureError(f"the sandbox could not be set up for the harness: {error}") from error

    async def _run(self, instruction: str, limits: Limits, session: Session, workspace: Workspace) -> Ending:
        inside = self.harness.inside
        try:
            async with gateway(session, [] if inside else [sandbox_route(session, workspace)]) as address:
                seen = replace(address, port=PORT) if inside else address
                start = launch(self.harness, instruction, seen, limits)
                running = (
                    run_inside(start, workspace, session.clock, address.port) if inside else run_beside(start)
                )
                harness = asyncio.create_task(_until_it_exits(running, session))
                try:
                    reason = await asyncio.shield(session.over)
                finally:
                    harness.cancel()
                    await asyncio.wait([harness])
        except OSError as error:
            raise InfrastructureError(f"the gateway cannot listen: {error}") from error
        finally:
            session.end("harness")
        if isinstance(reason, Exception):
            raise reason
        if not session.exchanges.all and reason != "context":  # The model has done nothing yet.
            raise InfrastructureError(f"the episode ended ({reason}) before the harness had a reply")
        if reason != "sandbox":
            try:
                if inside:
                    await stop_inside(workspace)
                elif self.harness.name == "terminus-2":
                    await overlook_terminal(workspace.environment.shell)
            except SandboxRuinedError:
                workspace.environment.ending = reason = "sandbox"
        return reason


async def _until_it_exits(running: Coroutine[Any, Any, Exit], session: Session) -> None:
    try:
        ended = await running
    except Exception as error:
        session.fail(error)
        return
    account = f"with code {ended.code}, after printing {ended.log!r}"
    if session.context_full:
        session.end("context")
    elif session.let_down and ended.code in _OWN_FAILURES:
        session.fail(InfrastructureError(_GAVE_UP))
    elif not session.exchanges.all:
        session.fail(InfrastructureError(f"the harness ended before it had a reply, {account}"))
    elif ended.code != 0 and not session.over.done():
        log.warning("The harness ended %s", account)
        session.end("harness")
    session.end("submitted")
