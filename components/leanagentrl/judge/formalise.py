"""From an agent's plan, in free text, to stages and facts that Lean accepts."""

from typing import Annotated, Any, Literal

import msgspec
from pydantic import Field, create_model

from leanagentrl.episode.annotation import Annotation, FactType, FormalPlan
from leanagentrl.inference.api import ApiError
from leanagentrl.judge.hearing import Hearing
from leanagentrl.judge.question import Answer, Question, prompt
from leanagentrl.spec.workflow import Name, Workflow

MAX_STAGES = 12
MAX_FACTS = 24

INSTRUCTIONS = prompt("formalise")
PLAN_REFUSED = "the plan was refused"
"""How a problem begins if the judge did answer."""

_Text = Annotated[str, Field(max_length=240)]
_Names = Annotated[list[Name], Field(max_length=MAX_STAGES)]


class _Fact(Answer):
    name: Name
    type: FactType
    text: _Text


async def formalise(hearing: Hearing, plan: str) -> FormalPlan | None:
    """None if Lean refuses it after one repair, or the judge fails."""
    data = {"task": hearing.task, "general_workflow": outline(hearing.workflow), "plan": plan}
    shape = _shape(hearing.workflow)
    try:
        for _ in range(2):
            question = Question(INSTRUCTIONS, data, shape)
            if question.size > hearing.room:
                raise ApiError("it does not fit the judge's context")
            answer = (await hearing.ask(question)).model_dump()
            formal = msgspec.convert(answer, FormalPlan)
            problems = await hearing.verifier.check_workflow(hearing.workflow, Annotation(formal))
            if not problems:
                return formal
            data = data | {"refused": {"answer": answer, "problems": problems[:MAX_STAGES]}}
        hearing.problems.append(f"{PLAN_REFUSED}: {problems[0]}")
    except ApiError as error:
        hearing.problems.append(f"the plan was not formalised: {error}")
    return None


def outline(workflow: Workflow) -> dict[str, Any]:
    """The commands of the checks are left out: they are the task author's secret."""
    facts = {name: each.document() for name, each in workflow.predicates.items()}
    stages = zip(workflow.stages, workflow.edges, strict=True)
    return {
        "facts": {name: {"check": "by the task's author"} for name in workflow.checks} | facts,
        "stages": [stage.document() | {"next": edges} for stage, edges in stages],
    }


def _shape(workflow: Workflow) -> type[Answer]:
    general: Any = Literal[tuple(stage.name for stage in workflow.stages)]
    stage: Any = create_model(
        "Stage",
        __base__=Answer,
        name=Name,
        general=general,
        description=_Text,
        requires=_Names,
        ensures=_Names,
        next=_Names,
    )
    return create_model(
        "Plan",
        __base__=Answer,
        facts=Annotated[list[_Fact], Field(max_length=MAX_FACTS)],
        stages=Annotated[list[stage], Field(max_length=MAX_STAGES)],
    )
