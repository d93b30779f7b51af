"""The built-in agent: it replies, runs what it asked for, and reads the result, until it is done."""

from dataclasses import dataclass

from leanagentrl.agent.actions import action_format, first_messages, result_of
from leanagentrl.agent.conversation import ContextFullError, Conversation, Message, Reply
from leanagentrl.agent.environment import Environment
from leanagentrl.agent.planning import Planning
from leanagentrl.agent.window import Window
from leanagentrl.episode.records import SUBMIT_COMMAND, Action, Ending, Episode, Step
from leanagentrl.spec.method import Agent
from leanagentrl.spec.workflow import Workflow

_SUM_UP = (
    "Your context is nearly full, and will be cleared of all but the task. Run no command now. Write notes "
    "to go on from: what you have found, what you have changed, and your plan for the work that is left."
)
_NOTES = "Your context was cleared. The shell and the files are as you left them. Your notes:"
_RECALLED = "Your last commands:"
_RECALLED_CALLS = 8


@dataclass(frozen=True)
class ShellAgent:
    settings: Agent

    async def play(
        self,
        instruction: str,
        environment: Environment,
        conversation: Conversation,
        temperature: float,
        workflow: Workflow | None = None,
    ) -> Episode:
        """Its steps are the conversation's replies, in order."""
        settings = self.settings
        planning = Planning(workflow, settings) if settings.plan and workflow and workflow.judged else None
        play = _Play(settings, instruction, environment, conversation, temperature, planning)
        try:
            while (ending := play.ending) is None:
                await play.step()
        except ContextFullError:
            ending = "context"
        passed, plan = await environment.grade(), planning.plan if planning else None
        return Episode(play.steps, passed, ending, environment.initial_checks, plan)


class _Play:
    def __init__(
        self,
        settings: Agent,
        instruction: str,
        environment: Environment,
        conversation: Conversation,
        temperature: float,
        planning: Planning | None,
    ) -> None:
        self._settings = settings
        self._instruction = instruction
        self._environment = environment
        self._planning = planning
        self._actions = action_format(settings.actions, conversation.calls_tools)
        self._window = Window(conversation, self._actions.tools, settings, temperature)
        self._unread = self._opening()
        self._notice: str | None = None
        """What the planning has to say, after the unread messages."""
        self._submitted = False
        self.steps: list[Step] = []

    @property
    def ending(self) -> Ending | None:
        if self._environment.ending or self._submitted:
            return self._environment.ending or "submitted"
        if self._window.tokens_left <= 0:
            return "tokens"
        return "steps" if len(self.steps) == self._settings.max_steps else None

    async def step(self) -> None:
        messages = _with_notice(self._unread, self._notice)
        # A summary as the last step would be of no use.
        may_sum_up = self._settings.compact and len(self.steps) + 1 < self._settings.max_steps
        if may_sum_up and self._window.needs_summary(messages, _SUM_UP, self._reminder):
            await self._sum_up()
            return
        reply = await self._window.work(messages, _SUM_UP if may_sum_up else None)
        planner = self._planning if self._planning and not self._planning.over else None
        if planner and planner.hands_over(reply.content):
            self.steps.append(Step(reply.text, await self._environment.act([]), final=True, planning=True))
            self._unread, self._notice = self._declined(reply), planner.take(reply.content)
            return
        # What a budget cut short of its own limit is half a command, and no fault for γ to find.
        squeezed = reply.cut_off and reply.reply_tokens < self._settings.max_reply_tokens
        actions = [] if squeezed else self._actions.parse(reply)
        evidence = await self._environment.act(actions)
        self._submitted = any(map(_submits, actions))
        self.steps.append(
            Step(reply.text, evidence, self._submitted or squeezed, planning=planner is not None)
        )
        self._unread = self._actions.observe(reply, self._window.fitted(list(map(result_of, evidence.calls))))
        self._notice = planner.explored() if planner else None

    async def _sum_up(self) -> None:
        """The new plan guides the agent alone. The first is the one that is formalised and held against it,
        or planning again would be a way to take back a promise."""
        reply = await self._window.sum_up(_with_notice(self._unread, _SUM_UP))
        planning = self.steps[-1].planning  # Just after the plan, it must not open the first visit.
        evidence = await self._environment.act([])
        self.steps.append(Step(reply.text, evidence, final=True, planning=planning, summary=True))
        notes = f"{_NOTES}\n{reply.content.strip() or reply.reasoning}"
        # A model may answer with one more command, and would then have nothing to go on from.
        calls = [call for step in self.steps for call in step.evidence.calls][-_RECALLED_CALLS:]
        shown = [f"$ {call.action.arguments.get('command')}\n{result_of(call)}" for call in calls]
        recalled = self._window.beside_notes(notes, shown)
        self._unread = self._opening("\n\n".join([notes, *([_RECALLED, *recalled] if recalled else [])]))

    @property
    def _reminder(self) -> str:
        return self._planning.reminder if self._planning else ""

    def _opening(self, notes: str = "") -> list[Message]:
        task = "\n\n".join(filter(None, (self._instruction, self._reminder, notes)))
        return first_messages(self._settings, self._actions, task)

    def _declined(self, reply: Reply) -> list[Message]:
        """An API refuses a history in which a tool call has no result."""
        results = ["[Not run: this reply was taken for the plan.]"] * len(reply.actions)
        return self._actions.observe(reply, results) if results else []


def _with_notice(messages: list[Message], notice: str | None) -> list[Message]:
    """Some templates refuse two user messages in a row."""
    if notice is None:
        return messages
    if messages and messages[-1]["role"] == "user":
        return [*messages[:-1], {"role": "user", "content": f"{messages[-1]['content']}\n\n{notice}"}]
    return [*messages, {"role": "user", "content": notice}]


def _submits(action: Action) -> bool:
    return (action.command or "").strip() == SUBMIT_COMMAND
