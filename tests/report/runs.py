"""Run directories for tests, written by the trainer's own code."""

from leanagentrl.episode.journal import GroupRecord, GroupSummary, write_group
from leanagentrl.episode.records import Action, Call, Episode, Evidence, Step
from leanagentrl.episode.verdicts import GroupVerdict, StepVerdict, Unvisited, Verdict, Visit
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.metrics import reward_rates
from tests.support.jobs import make_job


def step(command, output="", **checks):
    call = Call(Action("bash", {"command": command}), output, 0)
    return Step(f"I run {command}", Evidence([call], checks, []))


def passing(output=""):
    episode = Episode([step("make", output, built=True), step("make test", tested=True)], True, "submitted")
    steps = [StepVerdict(0, 0, [], 1.5), StepVerdict(1, 0, [], 1.5)]
    return episode, Verdict(1, [Visit("build", 1), Visit("test", 1)], steps)


def unbuilt(output=""):
    episode = Episode([step("make", output, built=False), step("true", built=False)], False, "steps")
    steps = [StepVerdict(0, 0, [], -1.2), StepVerdict(0, -1, ["noop"], -2.2)]
    return episode, Verdict(-1, [Visit("build", -1, ["built"])], steps, [Unvisited("test", -1, -1.2, 1)])


def untested(output="", length=2):
    steps = [*[step("make", output, built=True)] * (length - 1), step("make test", tested=False)]
    verdicts = [*[StepVerdict(0, 0, [], -0.8)] * (length - 1), StepVerdict(1, 0, [], -1.2)]
    visits = [Visit("build", 1), Visit("test", -1, ["tested"])]
    return Episode(steps, False, "submitted"), Verdict(-1, visits, verdicts)


def start(root, tasks=1):
    return Attempt(root, make_job(training={"updates": 500, "tasksPerUpdate": tasks}))


def journal(attempt, update, task, cases, kind="episodes", instruction="Build it.", workflow=None):
    episodes, verdicts = map(list, zip(*cases, strict=True))
    advantages = [[step.reward / 2 for step in verdict.steps] for verdict in verdicts]
    record = GroupRecord(
        task, 0, 1, [0], episodes, GroupVerdict(True, verdicts), advantages, instruction, workflow
    )
    serial = len(list(attempt.root.glob("*/*/*-*.json")))
    write_group(attempt.group_path(kind, f"{update:06d}-{serial}"), record, [])
    return GroupSummary([0], [], record.verdict, [], 0)


def record(attempt, update, groups, **figures):
    row = {"step": update, "seconds": 10.0 * update, "attempt": attempt.number}
    attempt.append_metrics(row | reward_rates(groups) | figures)


def train(attempt, update, task, cases):
    record(attempt, update, [journal(attempt, update, task, cases)])
