"""`larl run` with every part real, on a model whose tokens are whole commands."""

import json
import re
import signal
import subprocess
import urllib.request
from contextlib import suppress

import psutil
import pytest
from transformers import AutoModelForCausalLM

from leanagentrl.episode.journal import read_group
from leanagentrl.report.run import run_report
from tests.support.runs import UPDATES, Run, drawn_name, is_alive, write_job, write_task


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("a job"))


def test_a_run_that_is_killed_again_and_again_learns_from_every_task_in_order(manifest, tmp_path):
    run = Run(manifest, tmp_path / "run")
    no_timed_checkpoints = "--set=spec.checkpoints.everySeconds=3600"
    with run.started(no_timed_checkpoints):  # By Ctrl-C, in training but before any checkpoint.
        run.reach(lambda: len(run.rows()) > 1)
        run.process.send_signal(signal.SIGINT)
    assert (run.checkpoint(), "Stopped. Run the same command" in run.log.read_text()) == (0, True)
    assert "Traceback" not in run.log.read_text()
    with run.started():  # With updates that no checkpoint holds.
        run.reach(lambda: 0 < run.checkpoint() < len(run.rows()) - 1)
        run.process.kill()
    resumed_from = run.checkpoint()
    with run.started(no_timed_checkpoints):  # By SIGTERM, which loses no update.
        run.reach(lambda: run.rows()[-1]["attempt"] == 3)
        run.process.terminate()
    assert f"Resuming from the checkpoint of step {resumed_from}" in run.log.read_text()
    assert (run.process.returncode, run.checkpoint()) == (1, run.rows()[-1]["step"]), run.log.read_text()
    assert "Traceback" not in run.log.read_text()
    endless = f"--set=spec.tasks.eval=[{{path: {write_task(tmp_path / 'endless', 'sleep 600')}}}]"
    with run.started(no_timed_checkpoints, endless):  # In the last evaluation.
        run.reach(lambda: run.checkpoint() == UPDATES)
        run.process.kill()
    assert "eval_pass_rate" not in run.rows()[-1]
    with run.started():
        pass
    assert run.process.returncode == 0, run.log.read_text()

    first, *rows = run.rows()
    assert [row["step"] for row in rows] == list(range(1, UPDATES + 1))
    assert {row["attempt"] for row in rows} == {2, 3, 4}
    assert rows[-1]["eval_attempt"] == 5
    assert [row["seconds"] for row in rows] == sorted(row["seconds"] for row in rows)
    assert first["eval_pass_rate"] <= 0.1
    assert rows[-1]["eval_pass_rate"] >= 0.8
    assert sum(row["gamma_rate"] for row in rows[-5:]) < sum(row["gamma_rate"] for row in rows[:5])
    assert max(row["staleness_max"] for row in rows) == 1

    overlaps = 0
    for row, earlier in zip(rows, [rows[0], *rows], strict=False):
        groups = list(
            map(read_group, run.directory.glob(f"episodes/{row['attempt']}/{row['step']:06d}-*.json"))
        )
        draws = range(2 * row["step"] - 2, 2 * row["step"])
        assert sorted(group.task for group in groups) == sorted(map(drawn_name, draws))
        overlaps += any(group.started < earlier["update_ended"] for group in groups)
    # A synchronous run has one. This learner is so quick that batches go in pairs, which gives about half.
    assert overlaps > UPDATES / 4
    journalled = 8 * len(list(run.directory.glob("episodes/*/*.json")))
    assert rows[-1]["trained_episodes"] == UPDATES * 16 == journalled - rows[-1]["rolled_back_episodes"]
    assert rows[-1]["rolled_back_episodes"] > 0

    assert len(list(run.directory.glob("checkpoints/*"))) == 2
    (weights,) = run.directory.glob("weights/*")
    assert AutoModelForCausalLM.from_pretrained(weights).config.model_type == "llama"
    again = subprocess.run(run.command, capture_output=True, text=True)
    assert (again.returncode, "is complete" in again.stderr, run.rows()[1:]) == (0, True, rows)

    options = ["--checkpoint", run.directory, "--json", "-k3"]
    scores = json.loads(
        subprocess.check_output([*Run(manifest, tmp_path / "eval", command="eval").command, *options])
    )
    assert (scores["tasks"], scores["episodes_per_task"], scores["mean"]["value"] >= 0.6) == (5, 3, True)
    assert rows[-1]["evaluation"].keys() == scores.keys()


def test_a_synchronous_run_serves_metrics_and_outlives_its_rollout_worker(manifest, tmp_path):
    settings = ("training.maxStaleness=0", "training.updates=8", "learner.replicas=2", "evaluation.every=3")
    run = Run(manifest, tmp_path / "run", *settings, "learner.gpus=0", "training.replacements=1")
    with run.started():
        run.reach(lambda: re.search(r"(?m)^ +1 ", run.log.read_text()))  # It is printed once it is served.
        run.child("RolloutWorker").kill()
        page = urllib.request.urlopen(re.search(r"http://\S+", run.log.read_text())[0]).read().decode()
        listening = {
            connection.laddr.ip.removeprefix("::ffff:")
            for process in filter(is_alive, [run.process, *run.descendants])
            for connection in listeners(process)
        }
        second = subprocess.run(run.command, capture_output=True, text=True)
    assert run.process.returncode == 0, run.log.read_text()

    names = "pass_rate beta_rate gamma_rate entropy kl clip_fraction grad_norm episode_tokens staleness_max"
    assert all(f"\nlarl_{name} " in page for name in names.split())
    assert listening == {"127.0.0.1"}
    assert (second.returncode, "another `larl run` is using" in second.stderr) == (2, True)
    _, *rows = run.rows()
    assert [row["staleness_max"] for row in rows] == [0] * 8
    assert all(row["logprob_gap"] < 0.02 for row in rows)
    assert [row["step"] for row in rows if "eval_pass_rate" in row] == [3, 6, 8]
    assert rows[-1]["trained_episodes"] == 8 * 16
    assert 'larl_batch_seconds_by_part{part="sampling"}' in page
    assert len(re.findall(r'larl_bottleneck_by_role{role="\w+"} 1', page)) == 1
    sampled = 2 * (rows[-1]["trained_episodes"] + rows[-1]["replaced_episodes"])  # A token a step.
    assert rows[-1]["total_sampled_tokens"] == sampled
    assert run_report(run.directory).facts["Bottleneck"].startswith("The learner waited for episodes")


def listeners(process):
    with suppress(psutil.Error):
        return [each for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    return []
