import itertools
import json
import os
import shutil
from functools import partial

import pytest

from leanagentrl.errors import InputError, RunError
from leanagentrl.run.attempt import Attempt, set_aside
from leanagentrl.run.directory import is_complete, read_progress
from tests.support.jobs import make_job

JOB = make_job(training={"groupSize": 4})


def step(attempt, checkpoint=True, keep=2):
    progress = attempt.progress
    attempt.group_path("episodes", str(progress.step)).write_text("{}")
    progress.step += 1
    progress.counts["trained_episodes"] += 4
    attempt.append_metrics({"step": progress.step})
    if checkpoint:
        attempt.staged_checkpoint.mkdir()
        for shard in "ab":
            (attempt.staged_checkpoint / shard).write_text(str(progress.step))
        attempt.commit_checkpoint(keep)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def logged_steps(root):
    return [json.loads(line)["step"] for line in (root / "metrics.jsonl").read_text().splitlines()]


def test_a_restart_undoes_and_counts_what_followed_the_checkpoint(tmp_path):
    first = Attempt(tmp_path, JOB)
    for checkpoint in (True, True, True, False, False):
        step(first, checkpoint)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 6, "sec')

    second = Attempt(tmp_path, JOB)
    assert (second.number, second.progress.step, second.checkpoint.name) == (2, 3, "000003")
    assert second.progress.counts["rolled_back_episodes"] == 8
    assert logged_steps(tmp_path) == [1, 2, 3]
    assert names_in(tmp_path / "checkpoints") == ["000002", "000003"]


def test_a_group_that_was_set_aside_is_still_counted_after_a_restart(tmp_path):
    first = Attempt(tmp_path, JOB)
    step(first)
    path = first.group_path("episodes", "lost")
    assert not set_aside(path)
    path.write_text("{}")
    assert set_aside(path)
    assert Attempt(tmp_path, JOB).progress.counts["rolled_back_episodes"] == 4


def test_a_run_is_not_complete_until_its_last_evaluation_is_recorded(tmp_path):
    tasks = {"train": [{"path": "tasks"}], "eval": [{"path": "tasks"}]}
    job = make_job(tasks=tasks, training={"updates": 2, "groupSize": 4})
    first = Attempt(tmp_path, job)
    step(first)
    step(first)
    assert not is_complete(tmp_path, job)
    assert Attempt(tmp_path, job).amend_metrics({"eval_pass_rate": 0.0}) == {"step": 2, "eval_pass_rate": 0.0}
    assert is_complete(tmp_path, job)
    assert logged_steps(tmp_path) == [1, 2]


class Death(BaseException):
    pass


def die_or_call(calls, fatal, real, *args, **kwargs):
    if next(calls) >= fatal:
        raise Death
    return real(*args, **kwargs)


def test_death_at_any_file_operation_leaves_the_latest_checkpoint_whole(tmp_path, monkeypatch):
    for fatal in itertools.count():
        root, calls, committed = tmp_path / str(fatal), itertools.count(), 0
        with monkeypatch.context() as patch:
            for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync"):
                patch.setattr(os, name, partial(die_or_call, calls, fatal, getattr(os, name)))
            try:
                for _ in range(2):
                    attempt = Attempt(root, JOB)
                    for _ in range(2):
                        step(attempt, keep=1)
                        committed += 1
            except Death:
                pass
            else:
                break

        resumed = Attempt(root, JOB)
        assert resumed.progress.step in (committed, committed + 1)
        for checkpoint in (root / "checkpoints").iterdir():
            assert [(checkpoint / shard).read_text() for shard in "ab"] == [str(int(checkpoint.name))] * 2
        step(resumed)
        assert logged_steps(root) == list(range(1, resumed.progress.step + 1))
    assert fatal > 50


def test_an_older_attempt_can_commit_nothing(tmp_path):
    old = Attempt(tmp_path, JOB)
    step(old)
    new = Attempt(tmp_path, JOB)
    new.weights_folder(1).mkdir()
    old.progress.step += 1
    old.staged_checkpoint.mkdir()
    for write in (
        lambda: old.commit_checkpoint(1),
        lambda: old.append_metrics({}),
        lambda: old.prune_weights(9),
    ):
        with pytest.raises(RunError, match="later attempt"):
            write()
    assert read_progress(tmp_path, JOB).step == 1
    assert new.weights_folder(1).exists()


def test_only_this_attempts_weights_in_use_are_kept(tmp_path):
    Attempt(tmp_path, JOB).weights_folder(9).mkdir()
    attempt = Attempt(tmp_path, JOB)
    for version in range(4):
        attempt.weights_folder(version).mkdir()
    attempt.prune_weights(2)
    assert sorted((tmp_path / "weights").iterdir()) == [attempt.weights_folder(2), attempt.weights_folder(3)]


def test_a_run_goes_on_with_new_settings_but_not_as_another_run(tmp_path):
    step(Attempt(tmp_path, JOB))
    assert read_progress(tmp_path, make_job(training={"learningRate": 0.1})).step == 1
    with pytest.raises(InputError, match=r"spec\.seed 0, not 1"):
        Attempt(tmp_path, make_job(seed=1))
    with pytest.raises(InputError, match=r"spec\.model\.name model, not other"):
        Attempt(tmp_path, make_job(model={"name": "other"}))


def test_a_run_is_not_complete_while_its_last_evaluation_lacks_a_task(tmp_path):
    job = make_job(training={"updates": 1}, tasks={"train": [{"path": "a"}], "eval": [{"path": "b"}]})
    step(attempt := Attempt(tmp_path, job))
    for failed, complete in (([{"task": "a"}], False), ([{"task": "a", "lasting": True}], True), ([], True)):
        attempt.amend_metrics({"eval_pass_rate": 0.5, "evaluation": {"failed_tasks": failed}})
        assert is_complete(tmp_path, job) == complete


def test_an_evaluation_alone_leaves_a_training_run_alone(tmp_path):
    step(Attempt(tmp_path, JOB), checkpoint=False)
    with pytest.raises(InputError, match="holds a training run"):
        Attempt(tmp_path, make_job(tasks={"eval": [{"path": "tasks"}]}))
    assert logged_steps(tmp_path) == [1]


def test_no_two_checkpoints_are_staged_under_one_name(tmp_path):
    attempt = Attempt(tmp_path, JOB)
    first = attempt.staged_checkpoint
    step(attempt)
    assert attempt.staged_checkpoint != first


def test_a_folder_of_other_files_or_a_newer_format_is_left_alone(tmp_path):
    (tmp_path / "weights").mkdir()
    with pytest.raises(InputError, match="not a run directory"):
        Attempt(tmp_path, JOB)
    (tmp_path / "run.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 2"):
        Attempt(tmp_path, JOB)
    assert names_in(tmp_path) == ["run.json", "weights"]


def test_the_tokens_of_a_run_that_did_not_count_them_are_taken_from_its_rows(tmp_path):
    first = Attempt(tmp_path, JOB)
    for update, tokens in enumerate((2.5, 10), 1):
        row = {"step": update, "trained_episodes": 4 * update, "sampled_tokens": tokens}
        first.append_metrics(row | {"monte_carlo_tokens": 1})
    first.progress.step = 2
    first.staged_checkpoint.mkdir()
    first.commit_checkpoint(1)
    assert Attempt(tmp_path, JOB).progress.counts["total_sampled_tokens"] == 58


def test_a_run_whose_checkpoints_were_removed_keeps_its_weights_and_metrics(tmp_path):
    attempt = Attempt(tmp_path, JOB)
    step(attempt)
    step(attempt)
    shutil.rmtree(tmp_path / "checkpoints" / "000002")
    assert read_progress(tmp_path, JOB).step == 1
    shutil.rmtree(tmp_path / "checkpoints" / "000001")
    with pytest.raises(InputError, match="erase its trained weights"):
        Attempt(tmp_path, JOB)
    assert logged_steps(tmp_path) == [1, 2]


@pytest.mark.parametrize("damage", [b"\0\0\0", b'{"steps": 2}', b'{"step": 2, "evaluation": {"\xff": 1}}'])
def test_a_damaged_row_is_named_and_a_blank_line_is_no_row(tmp_path, damage):
    step(Attempt(tmp_path, JOB))
    metrics = tmp_path / "metrics.jsonl"
    metrics.write_bytes(metrics.read_bytes() + b"\n")
    Attempt(tmp_path, JOB)
    assert logged_steps(tmp_path) == [1]
    metrics.write_bytes(metrics.read_bytes() + damage + b"\n")
    with pytest.raises(InputError, match=r"metrics\.jsonl:2 is damaged"):
        Attempt(tmp_path, JOB)
