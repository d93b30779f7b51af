"""Tasks from real git over HTTP, and from a stand-in for the Hub."""

import os
import shutil

import huggingface_hub
import pytest
from huggingface_hub.utils import filter_repo_objects

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.run.checks import load_tasks
from tests.support.git_server import commit, forge
from tests.support.jobs import make_job
from tests.tasks.folders import write_task, zipped
from tests.tasks.rows import bench_row, write_rows


@pytest.fixture
def server(tmp_path):
    with forge(tmp_path) as server:
        yield server


def tasks_of(tmp_path, **source):
    return load_tasks(make_job(tasks={"train": [source]}).spec, tmp_path, tmp_path / "cache")[0]


def test_an_older_commit_is_fetched_once_with_its_modes_and_its_files_in_lfs(server, tmp_path):
    task = write_task(tmp_path / "repository" / "set" / "one", {"environment/run": "true"})
    (task / "environment" / "run").chmod(0o755)
    elsewhere = write_task(tmp_path / "repository" / "elsewhere")
    server.keep_in_lfs(task / "environment" / "run", elsewhere / "instruction.md")
    first = commit(tmp_path / "repository")
    write_task(tmp_path / "repository" / "set" / "two")
    commit(tmp_path / "repository")
    git = {"url": f"{server.url}/repository", "commit": first, "path": "set"}
    (fetched,) = tasks_of(tmp_path, git=git)
    assert (fetched.name, os.access(fetched.place.files / "run", os.X_OK)) == ("one", True)
    assert (fetched.place.files / "run").read_text() == "true"
    assert sum(path.endswith("/objects/batch") for path, _ in server.requests) == 1
    server.root = tmp_path / "gone"
    assert tasks_of(tmp_path, git=git) == [fetched]


def test_what_is_wrong_with_a_repository_is_named(server, tmp_path):
    task = write_task(tmp_path / "repository" / "one")
    git = {"url": f"{server.url}/repository", "commit": commit(task.parent)}
    (task / "instruction.md").unlink()
    (task / "instruction.md").symlink_to("../../../../secret")
    for change, error, message in [
        ({"url": git["url"] + "s"}, InputError, r"train\[0\]: .* is no public git repository"),
        ({"path": ".."}, InputError, "has no folder"),
        ({"commit": "0123456789" * 4}, InfrastructureError, "did not give commit"),
        ({"commit": commit(task.parent)}, InputError, "one/instruction.md is a link out of the repository"),
    ]:
        with pytest.raises(error, match=message):
            tasks_of(tmp_path, git=git | change)
    assert not list((tmp_path / "cache").iterdir())


def test_a_download_that_breaks_off_leaves_nothing_and_is_tried_again(tmp_path, monkeypatch):
    calls = []

    def download(name, *, repo_type, revision, local_dir, allow_patterns):
        calls.append((name, repo_type, revision))
        write_task(local_dir / "one")
        if len(calls) == 1:
            raise ConnectionError("reset")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    hub = {"name": "lab/tasks", "commit": "a" * 40}
    with pytest.raises(InfrastructureError, match="reset"):
        tasks_of(tmp_path, hub=hub)
    assert [task.name for _ in range(2) for task in tasks_of(tmp_path, hub=hub)] == ["one", "one"]
    assert calls == [("lab/tasks", "dataset", "a" * 40)] * 2


def test_only_the_named_split_or_archive_is_downloaded(tmp_path, monkeypatch):
    hub, fetched = tmp_path / "hub", []
    for name in ("test-00000-of-00002", "test-00001-of-00002", "test_small-00000-of-00001", "dev"):
        write_rows(hub / "data" / f"{name}.parquet", [bench_row(name)])
    zipped(write_task(tmp_path / "set" / "one").parent, hub / "tasks.zip")

    def download(name, *, repo_type, revision, local_dir, allow_patterns):
        files = [str(path.relative_to(hub)) for path in hub.rglob("*.*")]
        for file in filter_repo_objects(files, allow_patterns=allow_patterns):
            (local_dir / file).parent.mkdir(exist_ok=True)
            fetched.append(shutil.copy(hub / file, local_dir / file))

    def names(**fields):
        return [task.name for task in tasks_of(tmp_path, hub={"name": "a/b", "commit": "a" * 40, **fields})]

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert names(split="test") == ["test-00000-of-00002", "test-00001-of-00002"]
    assert (names(split="dev"), names(path="tasks.zip"), len(fetched)) == (["dev"], ["one"], 4)
    with pytest.raises(InputError, match="a/b has no train split"):
        names(split="train")
