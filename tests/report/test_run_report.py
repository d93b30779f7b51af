import json
import re
import subprocess
import sys

import pytest

from leanagentrl.cli.report import report
from leanagentrl.episode.verdicts import Unvisited, Verdict, Visit
from leanagentrl.errors import InputError
from leanagentrl.report.content import NO_STEP, NOT_EARNED, Failure, Summary, Transcript
from leanagentrl.report.embedding import embed
from leanagentrl.report.run import run_report
from tests.report.runs import journal, passing, record, start, train, unbuilt, untested


def tasks(content):
    return {batch.title: sorted({entry.summary.task for entry in batch.entries}) for batch in content.batches}


@pytest.fixture
def attempt(tmp_path):
    return start(tmp_path / "run")


def test_episodes_that_were_rolled_back_or_sampled_ahead_are_not_shown(attempt):
    train(attempt, 1, "kept", [passing()])
    attempt.progress.step = 1
    attempt.staged_checkpoint.mkdir()
    attempt.commit_checkpoint(keep=1)
    train(attempt, 2, "lost", [passing()])
    journal(attempt, 2, "lost", [passing()], "evaluation")
    second = start(attempt.root)
    journal(second, 2, "held-out", [passing()], "evaluation")
    record(second, 2, [journal(second, 2, "again", [unbuilt()])], eval_pass_rate=1.0)
    journal(second, 3, "ahead", [passing()])
    assert tasks(run_report(attempt.root)) == {
        "Update 1, training": ["kept"],
        "Update 2, training": ["again"],
        "Update 2, held-out": ["held-out"],
    }


def test_step_0_is_on_the_held_out_curve_alone(attempt):
    record(attempt, 0, [journal(attempt, 0, "a", [unbuilt()], "evaluation")], eval_pass_rate=0.0)
    train(attempt, 1, "a", [passing(), unbuilt(), untested(), untested()])
    alpha, beta, gamma = (dict(chart.series) for chart in run_report(attempt.root).reward_charts)
    assert alpha == {"training": [(1, 0.25)], "held-out": [(0, 0.0)]}
    assert beta == {"build": [(1, 0.75)], "test": [(1, 0.25)]}
    assert gamma["noop"] == [(1, 0.125)]


def test_a_line_or_a_group_that_is_half_written_is_passed_over(attempt):
    train(attempt, 1, "a", [passing()])
    with (attempt.root / "metrics.jsonl").open("a") as file:
        file.write('{"step":2,"sec')
    (attempt.root / "episodes/1/000001-9.partial").write_text('{"task":')
    content = run_report(attempt.root)
    assert (tasks(content), content.problems) == ({"Update 1, training": ["a"]}, [])


@pytest.mark.parametrize(
    ("old", "new"), [("]}", ""), ('"reply"', '"other"'), ('"episodes":[', '"episodes":[1,')]
)
def test_a_damaged_group_is_named_and_the_rest_are_shown(tmp_path, old, new):
    attempt = start(tmp_path, tasks=2)
    record(attempt, 1, [journal(attempt, 1, task, [passing()]) for task in "ab"])
    damaged = tmp_path / "episodes/1/000001-0.json"
    damaged.write_text(damaged.read_text().replace(old, new))
    content = run_report(tmp_path)
    assert tasks(content) == {"Update 1, training": ["b"]}
    assert [problem.partition(" is damaged")[0] for problem in content.problems] == [str(damaged)]


def test_a_batch_says_when_not_all_of_it_was_trained_on(attempt):
    train(attempt, 1, "a", [passing()])
    record(attempt, 2, [journal(attempt, 2, "a", [passing()])], skipped=True)
    journal(attempt, 3, "replaced", [passing()])
    train(attempt, 3, "a", [passing()])
    surplus, skipped, whole = (" ".join(batch.notes) for batch in run_report(attempt.root).batches)
    assert ("were replaced" in surplus, "was skipped" in skipped, whole) == (True, True, "")


def test_a_long_run_shows_updates_that_span_it_or_those_asked_for(attempt):
    for update in range(1, 22):
        train(attempt, update, "a", [passing()])
    assert len(run_report(attempt.root, budget=10**6).batches) == 21
    assert [batch.update for batch in run_report(attempt.root, budget=5000).batches] == [21, 16, 11, 6, 1]
    chosen = run_report(attempt.root, [7, 8])
    assert [batch.update for batch in chosen.batches] == [8, 7]
    assert len(dict(chosen.reward_charts[0].series)["training"]) == 21


def test_the_bound_holds_after_escaping_and_rare_failures_keep_an_example(attempt):
    output = "<" * 2000
    train(attempt, 1, "a", [*[unbuilt(output)] * 30, untested(output), passing(output)])
    embedded = embed(run_report(attempt.root).batches, 45_000)
    assert sorted(embedded) == [(0, 0), (0, 30), (0, 31)]
    assert sum(map(len, embedded.values())) <= 45_000


def test_examples_come_from_different_tasks(attempt):
    record(attempt, 1, [journal(attempt, 1, task, [unbuilt("x" * 10_000)] * 3) for task in "abc"])
    assert sorted(embed(run_report(attempt.root).batches, 35_000)) == [(0, 0), (0, 3), (0, 6)]


def test_every_beta_of_minus_one_has_a_reason():
    visits = [Visit("a", -1, ["x", "y"]), Visit("b", -1), Visit("c", 1), Visit("task", None)]
    verdict = Verdict(-1, visits, [], [Unvisited("d", -1, 0, 0), Unvisited("e", 1, 0, 0)])
    assert Summary.of("", "", -1, Transcript(passing()[0], verdict)).failures == [
        Failure("a", "check x failed"),
        Failure("a", "check y failed"),
        Failure("b", NOT_EARNED),
        Failure("d", NO_STEP),
    ]


def test_bad_input_is_refused_with_its_mend(attempt, tmp_path):
    def refused(message, paths=(attempt.root,), output=tmp_path / "page.html", **options):
        with pytest.raises(InputError, match=re.escape(message)):
            report(list(paths), output, **options)

    refused("no metrics yet")
    train(attempt, 1, "a", [passing()])
    refused("has updates 1 to 1", updates=[2])
    refused("--task b: no task", task="b")
    refused("give them a page each", paths=[attempt.root, tmp_path])
    refused("--update is for a run directory", paths=[tmp_path], updates=[1])
    refused("ends in .html", output=attempt.root / "metrics.jsonl")
    refused("was trained on", workflow="terminal")
    refused("there is no folder", output=tmp_path / "absent" / "page.html")
    attempt.append_metrics({"step": "two"})
    refused("metrics.jsonl, line 2")
    (attempt.root / "run.json").write_text('{"format":2}')
    refused("has format 2")


def test_the_command_imports_neither_torch_nor_ray(attempt, tmp_path):
    train(attempt, 1, "a", [passing()])
    script = """
import json, sys
import leanagentrl.report.scored
from leanagentrl.cli.app import app
app(sys.argv[1:], standalone_mode=False)
print(json.dumps(list(sys.modules)))
"""
    command = [sys.executable, "-c", script, "report", attempt.root]
    said, modules = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert said.startswith("Wrote report.html") and (tmp_path / "report.html").exists()
    assert not {"torch", "ray", "transformers"} & set(json.loads(modules))
