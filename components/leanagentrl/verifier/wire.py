"""Requests to the Lean process, and its replies. lean/Verifier/Wire is the other end."""

import functools
import json
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import msgspec

from leanagentrl.episode.annotation import Annotation
from leanagentrl.episode.records import SUBMIT_COMMAND, Action, Episode, Step
from leanagentrl.episode.verdicts import GroupVerdict
from leanagentrl.spec.method import Rewards
from leanagentrl.spec.workflow import Workflow
from leanagentrl.verifier.base import Question
from leanagentrl.verifier.syntax import Tree, parse_command, valid_text

Json = dict[str, Any]
_Parse = Callable[[str], Tree]


def request(
    rewards: Rewards | None,
    workflow: Workflow | None,
    episodes: Sequence[Episode] | None,
    annotation: Annotation | None = None,
) -> Json:
    """Lean checks the weights, the workflow and the annotation that are given, and scores any episodes."""
    parse = functools.cache(parse_command)  # A group's episodes share many commands.
    staged = workflow if rewards is None or rewards.beta else None
    return {
        "weights": rewards and _weights(rewards),
        "workflow": staged and _workflow(staged),
        "annotation": _annotation(annotation),
        "episodes": episodes and [(_episode(each, parse), _annotation(each.annotation)) for each in episodes],
        "submit": parse_command(SUBMIT_COMMAND),
    }


def consultation(questions: Sequence[Question]) -> Json:
    return {"questions": [(each.oracle, (each.state, each.moves)) for each in questions]}


def group_verdict(group: Json) -> GroupVerdict:
    """Rounds each exact reward, once, to a float."""
    for verdict in group["verdicts"]:
        for entry in verdict["steps"] + verdict["unvisited"]:
            numerator, denominator = entry["reward"]
            entry["reward"] = numerator / denominator
    return msgspec.convert(group, GroupVerdict)


def _weights(rewards: Rewards) -> Json:
    weights = {
        "beta_weight": rewards.beta_weight * rewards.beta,
        "beta_pass_bonus": rewards.beta_pass_bonus * rewards.beta,
        "gamma_weight": rewards.gamma_weight * rewards.gamma,
        "gate_pass_rate": rewards.gate_pass_rate * rewards.gate,
    }
    # By way of the decimal that the user wrote, so that 0.2 is exactly 1/5.
    return {name: Fraction(str(value)).as_integer_ratio() for name, value in weights.items()}


def _workflow(workflow: Workflow) -> Json:
    checks = [(name, ("check", parse_command(command))) for name, command in workflow.checks.items()]
    predicates = [(name, *each.document().items()) for name, each in workflow.predicates.items()]
    stages = [
        stage.document() | {"general": stage.name, "next": edges}
        for stage, edges in zip(workflow.stages, workflow.edges, strict=True)
    ]
    return {
        "facts": checks + predicates,
        "stages": stages,
        "goals": workflow.goals,
        "judged": workflow.judged,
    }


def _annotation(annotation: Annotation | None) -> Json | None:
    if annotation is None:
        return None
    plan = annotation.plan and {
        "facts": [(fact.name, (fact.type, fact.text)) for fact in annotation.plan.facts],
        "stages": [msgspec.to_builtins(stage) | {"optional": False} for stage in annotation.plan.stages],
    }
    return {"plan": plan, "labels": annotation.labels, "findings": msgspec.to_builtins(annotation.findings)}


def _episode(episode: Episode, parse: _Parse) -> Json:
    return {
        "steps": [_step(step, parse) for step in episode.steps],
        "passed": episode.passed,
        "initial_checks": _holding(episode.initial_checks),
    }


def _step(step: Step, parse: _Parse) -> Json:
    return {
        "calls": [
            _action(call.action, parse) | {"output": valid_text(call.output), "exit_code": call.exit_code}
            for call in step.evidence.calls
        ],
        "checks": _holding(step.evidence.checks),
        "changed_files": [valid_text(path) for path in step.evidence.changed_files or ()],
        "final": step.final,
        "planning": step.planning,
        "summary": step.summary,
    }


def _action(action: Action, parse: _Parse) -> Json:
    if action.command is not None:
        return {"program": parse(action.command)}
    try:
        arguments = valid_text(json.dumps(action.arguments, sort_keys=True, ensure_ascii=False))
    except RecursionError:
        arguments = None
    return {"tool": valid_text(action.tool), "arguments": arguments}


def _holding(checks: dict[str, bool]) -> list[str]:
    return sorted(name for name, holds in checks.items() if holds)
