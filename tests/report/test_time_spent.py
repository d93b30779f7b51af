from leanagentrl.report.run import run_report
from tests.report.runs import journal, passing, record, start, train


def test_the_report_names_the_bottleneck_of_the_whole_run_and_draws_its_parts(tmp_path):
    attempt = start(tmp_path)
    train(attempt, 1, "earlier release", [passing()])
    assert "Bottleneck" not in run_report(tmp_path).facts
    for update, judge in ((2, 90), (3, 0)):
        parts = {"judge": judge, "sampling": 4, "sampling_queue": 1, "lean": 0}
        spent = {"seconds_by_activity": {"rollouts": 30, "update": 10}, "batch_seconds_by_part": parts}
        record(attempt, update, [journal(attempt, update, "task", [passing()])], **spent)
    report = run_report(tmp_path)
    assert "75% of the time, and a batch waited longest (90%) for the judge" in report.facts["Bottleneck"]
    assert report.training_charts[-1].series == [("judge", [(2, 90), (3, 0)]), ("sampling", [(2, 5), (3, 5)])]
