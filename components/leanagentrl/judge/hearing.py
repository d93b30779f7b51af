"""What all the questions about one episode share."""

from dataclasses import dataclass, field

from leanagentrl.episode.stopwatch import spending
from leanagentrl.inference.api import TooLongError
from leanagentrl.judge.client import Cost, JudgeClient
from leanagentrl.judge.question import A, Question, shortened
from leanagentrl.spec.workflow import Workflow
from leanagentrl.verifier.base import Verifier

_LEAST_ROOM = 4000


@dataclass
class Hearing:
    client: JudgeClient
    verifier: Verifier
    workflow: Workflow
    instruction: str
    cost: Cost = field(default_factory=Cost)
    problems: list[str] = field(default_factory=list)
    room: int = field(init=False)
    """The bytes that a question may take. It shrinks if the judge finds one too long."""

    def __post_init__(self) -> None:
        self.room = self.client.room

    @property
    def task(self) -> str:
        return shortened(self.instruction, self.room // 6)

    async def ask(self, question: Question[A]) -> A:
        with spending("judge"):
            return await self.client.ask(question, self.cost)

    async def ask_if_it_fits(self, question: Question[A]) -> A | None:
        """None means that there is now less room, and a smaller question should be asked."""
        less = min(self.room, question.size) * 2 // 3  # Before the wait, in which others may shrink it.
        try:
            return await self.ask(question)
        except TooLongError:
            if less < _LEAST_ROOM:
                raise
            self.room = min(self.room, less)
            return None
