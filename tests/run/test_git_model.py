"""Models from a real git repository, with their large files on a real LFS server."""

import logging

import pytest

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.run.model_files import check_models, model_files
from leanagentrl.spec.git import CREDENTIALS_VARIABLE
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import validate
from leanagentrl.tasks import lfs
from tests.support.git_server import commit, forge
from tests.support.jobs import job_document, make_job

FILES = {
    "config.json": b"{}",
    "tokenizer.json": b'{"large": true}',
    "model-1.safetensors": b"1" * 3_000_000,
    "model-2.safetensors": b"2",
}
OTHER_FORMAT = "pytorch_model.bin"
COMMIT = "a" * 40


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LARL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(CREDENTIALS_VARIABLE, raising=False)
    monkeypatch.setattr(lfs.download.retry, "sleep", lambda _: None)


@pytest.fixture
def server(tmp_path):
    with forge(tmp_path / "forge") as server:
        yield server


def publish(server, files=FILES, lfs_server=None):
    (folder := server.root / "model").mkdir(exist_ok=True)
    for name, content in (files | {OTHER_FORMAT: b"other"}).items():
        (folder / name).write_bytes(content)
        if name not in ("config.json", ".lfsconfig"):
            (lfs_server or server).keep_in_lfs(folder / name)
    return {"name": f"{server.url}/model", "revision": commit(folder)}


def fetch(server, role="inference", **spec):
    files = model_files(make_job(**spec).spec, server.root)[role]
    files.check()
    folder = files.fetch_description()
    files.fetch_weights(folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_policy_and_judge_each_get_their_own_commit_and_a_resume_needs_no_server(server):
    first, newer = publish(server), FILES | {"model-2.safetensors": b"3"}
    second = publish(server, newer)
    spec = {"model": first, "judge": {"pool": {"model": second["name"], "revision": second["revision"]}}}
    assert fetch(server, **spec) == FILES
    assert fetch(server, "judge", **spec) == newer
    server.requests.clear()
    assert (fetch(server, **spec) == FILES, server.requests) == (True, [])


@pytest.mark.parametrize(
    "sent", [b"1" * 100, b"0" * 3_000_000, b"1" * 9_000_000], ids=["cut", "other", "long"]
)
def test_wrong_bytes_are_never_kept_and_the_next_start_fetches_only_what_is_missing(server, tmp_path, sent):
    def garble(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + sent)
        return True

    model = publish(server)
    files = model_files(make_job(model=model).spec, tmp_path)["inference"]
    folder = files.fetch_description()
    server.on_download = garble
    with pytest.raises(InfrastructureError, match=r"spec\.model\.name: model-1.* not what the commit names"):
        files.fetch_weights(folder)
    assert {file.name for file in folder.iterdir()} == {"config.json", "tokenizer.json"}

    (folder / "fetch-killed").mkdir()
    (folder / "fetch-killed" / "files").write_bytes(b"1")
    downloads = []
    server.on_download = lambda handler: (
        downloads.append(handler) or (len(downloads) == 1 and garble(handler))
    )
    assert (fetch(server, model=model) == FILES, len(downloads)) == (True, 3)
    assert not (folder / "fetch-killed").exists()


def test_a_login_goes_to_its_own_server_alone_and_no_secret_is_shown(server, tmp_path, monkeypatch, caplog):
    def failure(kind, lines):
        monkeypatch.setenv(CREDENTIALS_VARIABLE, lines)
        with pytest.raises(kind) as raised:
            fetch(server, model=model)
        assert "hunter" not in str(raised.value) + caplog.text
        return str(raised.value)

    def redirect(handler):
        handler.wfile.write(
            f"HTTP/1.0 302 Found\r\nLocation: {store.url}{handler.path}{query}\r\n\r\n".encode()
        )
        return True

    caplog.set_level(logging.INFO, "leanagentrl")
    model, server.login, server.on_download = publish(server), "me:hunter/2", redirect
    host = server.url.removeprefix("http://")
    assert f"has no line http://USER:TOKEN@{host}" in failure(InputError, f"https://me:hunter%2F2@{host}")
    assert "does not open it" in failure(InputError, f"http://me:hunter3@{host}")
    with forge(server.root) as store:
        query, store.on_download = "?signature=hunter4", lambda handler: True  # It hangs up.
        lines = f"\ufeffhttp://a:hunter5@127.0.0.1:port\r\nhttp://me:hunter%2F2@{host}/\r\n"
        assert "tokenizer.json" in failure(InfrastructureError, lines)
        query, store.on_download = "", lambda handler: False
        assert fetch(server, model=model) == FILES
    assert {authorization for _, authorization in store.requests} == {None}
    assert not any(b"hunter" in path.read_bytes() for path in tmp_path.glob("cache/**/*") if path.is_file())


def test_a_repository_may_name_another_lfs_server(server, tmp_path):
    with forge(tmp_path / "other") as other:
        model = publish(server, FILES | {".lfsconfig": f"[lfs]\nurl = {other.url}/\n".encode()}, other)
        assert fetch(server, model=model) == FILES


def test_what_is_wrong_with_a_repository_is_named(server, tmp_path):
    with forge(tmp_path / "other") as other:
        never_pushed = publish(server, lfs_server=other)
    with pytest.raises(InputError, match=r"tokenizer\.json.* does not have it"):
        fetch(server, model=never_pushed)
    model = publish(server)
    (server.root / "model" / "model-2.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match=r"model-2\.safetensors is a damaged Git LFS pointer"):
        fetch(server, model=model | {"revision": commit(server.root / "model")})
    (server.root / "model" / "config.json").unlink()
    with pytest.raises(InputError, match=r"has no config\.json"):
        fetch(server, model=model | {"revision": commit(server.root / "model")})


def test_a_folder_that_was_cloned_without_lfs_is_refused(server):
    publish(server)
    with pytest.raises(InputError, match="safetensors is only a Git LFS pointer"):
        check_models(make_job().spec, server.root)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"model": {"name": "https://forge.example/m"}}, "model.revision"),
        ({"model": {"name": "https://forge.example/m", "revision": "main"}}, "model.revision"),
        ({"model": {"name": "https://me:hunter2@forge.example/m", "revision": COMMIT}}, "model.name"),
        ({"judge": {"pool": {"model": "https://forge.example/m?hunter2"}}}, "judge.pool.model"),
        (
            {
                "model": {"name": "http://forge.example/m", "revision": COMMIT},
                "judge": {"pool": {"revision": "v2"}},
            },
            "judge.pool.revision",
        ),
    ],
)
def test_a_branch_or_a_password_in_the_manifest_is_refused(spec, field):
    with pytest.raises(InputError, match=f"{field} must be") as raised:
        validate(job_document(**spec), Job, "job.yaml")
    assert "hunter2" not in str(raised.value)
