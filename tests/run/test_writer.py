import asyncio
from collections import defaultdict
from types import SimpleNamespace

from leanagentrl.concurrency import task_group
from leanagentrl.run.attempt import Attempt
from leanagentrl.run.directory import read_progress
from leanagentrl.run.plan import Plan
from leanagentrl.run.writer import Writer
from tests.support.engines import weights_of
from tests.support.jobs import make_job


class SlowDisk:
    """Stands in for the learner. A write ends when the test says so."""

    def __init__(self):
        self.whole = defaultdict(asyncio.Event)

    async def start_publishing(self, version, folder, probe):
        return weights_of(folder, version)

    async def start_saving(self, checkpoint):
        checkpoint.mkdir()

    async def written(self, path):
        await self.whole[path].wait()


async def test_a_checkpoint_commits_the_progress_that_it_began_at_and_only_after_its_weights(tmp_path):
    job, disk, offered = make_job(checkpoints={"everySeconds": 1e-9}), SlowDisk(), []
    attempt, replicas = Attempt(tmp_path, job), SimpleNamespace(version=0, offer=offered.append)
    progress = attempt.progress
    async with task_group() as background:
        writer = Writer(Plan(job, tmp_path, [], [], []), attempt, disk, replicas, background)
        progress.step, progress.draws, progress.counts["trained_episodes"] = 1, 2, 8
        weights = await writer.publish()
        await writer.checkpoint()
        disk.whole[attempt.staged_checkpoint].set()
        progress.step, progress.draws, progress.counts["trained_episodes"] = 2, 4, 16
        await asyncio.sleep(0.1)
        assert (offered, read_progress(tmp_path, job).step, writer.checkpoint_is_due) == ([], 0, False)

        disk.whole[weights.folder].set()
        await writer.committed()
    saved = read_progress(tmp_path, job)
    assert (saved.step, saved.draws, saved.counts["trained_episodes"]) == (1, 2, 8)
    assert (offered, attempt.committed_step, writer.checkpoint_is_due) == ([weights], 1, True)


async def test_a_replica_that_is_far_behind_keeps_no_more_versions_on_disk_than_may_sample(tmp_path):
    job, disk = make_job(training={"maxStaleness": 2}), SlowDisk()
    attempt, replicas = Attempt(tmp_path, job), SimpleNamespace(version=0, offer=lambda _: None)
    async with task_group() as background:
        writer = Writer(Plan(job, tmp_path, [], [], []), attempt, disk, replicas, background)
        for attempt.progress.step in range(10):
            (folder := (await writer.publish()).folder).mkdir()
            disk.whole[folder].set()
    assert sorted(tmp_path.glob("weights/*")) == list(map(attempt.weights_folder, range(6, 10)))


async def test_the_last_weights_are_on_the_disk_before_the_run_counts_as_complete(tmp_path, monkeypatch):
    job, disk, synced = make_job(training={"updates": 1}), SlowDisk(), {}
    attempt, replicas = Attempt(tmp_path, job), SimpleNamespace(version=0, offer=lambda _: None)
    monkeypatch.setattr(
        "leanagentrl.run.writer.sync", lambda path: synced.update({path: attempt.committed_step})
    )
    async with task_group() as background:
        writer = Writer(Plan(job, tmp_path, [], [], []), attempt, disk, replicas, background)
        attempt.progress.step = 1
        (folder := (await writer.publish()).folder).mkdir()
        (folder / "model.safetensors").touch()
        await writer.checkpoint()
        for path in (folder, attempt.staged_checkpoint):
            disk.whole[path].set()
    assert synced == dict.fromkeys([folder / "model.safetensors", folder, folder.parent], 0)
    assert attempt.committed_step == 1
