import os
import pickle
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from leanagentrl.sandbox.container import Containers
from leanagentrl.sandbox.container_engine import Engine
from leanagentrl.sandbox.pod import PodSandboxes
from tests.e2e.harness.images import base_image, build_image, docker_works, engine, tools_image
from tests.e2e.harness.jobs import put_lean_on, put_model_on
from tests.e2e.harness.kind import kind_cluster
from tests.e2e.harness.node import throwaway_node
from tests.e2e.harness.order import in_order
from tests.e2e.harness.programs import CLIENT_PACKAGES, put_on_path, wait_for
from tests.e2e.harness.release import install
from tests.e2e.harness.worker import LABELS, admit_workers, as_worker

_DOCKERFILES = {
    "trainer": "images/Dockerfile",
    "vllm": "tests/e2e/vllm/Dockerfile",
    "verifier": "images/Dockerfile",
    "operator": "images/Dockerfile",
}


_WAIT_SECONDS = 3600


def pytest_configure(config):
    config.addinivalue_line("markers", "last: waits for a job that an earlier test of its file has started")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items[:] = in_order(items)
    for item in items:
        item.add_marker(pytest.mark.timeout(_WAIT_SECONDS))  # Any may be the one that waits for the images.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (release := getattr(item, "funcargs", {}).get("release")):
        report.sections.append(("The cluster", release.describe()))
    return report


@pytest.fixture(scope="session", autouse=True)
def builds(request):
    """The images that jobs need, by name, as futures. They build while the first tests run."""
    if not any("job_images" in item.fixturenames for item in request.session.items):
        yield {}
        return
    base_image()
    threads = ThreadPoolExecutor(2)
    yield {name: threads.submit(build_image, name, file) for name, file in _DOCKERFILES.items()}
    threads.shutdown(cancel_futures=True)


@pytest.fixture(scope="session")
def cluster():
    put_on_path(CLIENT_PACKAGES)
    start = kind_cluster if docker_works() else throwaway_node
    # Not under pytest's own folder: a socket's path must be short, and the images take gigabytes.
    with tempfile.TemporaryDirectory(prefix="larl-e2e-", ignore_cleanup_errors=True) as folder:
        volume = Path(folder, "volume")
        volume.mkdir()
        volume.chmod(0o777)
        with start(Path(folder), volume) as cluster:
            yield cluster


@pytest.fixture(scope="session")
def workers(cluster):
    """The cluster, with a namespace in which this process can act as a worker."""
    admit_workers(cluster)
    return cluster


@pytest.fixture(scope="session")
def sandbox_image(cluster):
    """The name of a Debian image that the node holds."""
    cluster.load_image(base_image())
    return base_image()


@pytest.fixture(scope="session")
def pod_image(cluster):
    """The name of the tools' image, which the node holds."""
    cluster.load_image(tools_image())
    return tools_image()


@pytest.fixture
def worker(workers):
    with as_worker(workers):
        yield


@pytest.fixture
def pods(worker, pod_image):
    """Makes a provider from limits, as a worker gets it. Its default image is the tools'."""
    return lambda limits: pickle.loads(pickle.dumps(PodSandboxes(limits, pod_image, LABELS)))


@pytest.fixture
def containers(builds):
    """The same, on this machine."""
    wait(builds.values())  # A build can lock podman's storage for longer than a sandbox waits.
    default = {"image": tools_image()}
    return lambda limits: pickle.loads(
        pickle.dumps(Containers(limits.model_copy(update=default), Engine(engine())))
    )


@pytest.fixture
def registry(tmp_path):
    """The address of one on loopback, and its log."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings, log = tmp_path / "registry.yaml", tmp_path / "registry.log"
    settings.write_text(f"version: 0.1\nstorage: {{inmemory: {{}}}}\nhttp: {{addr: '{address}'}}\n")
    trust = tmp_path / "registries.conf"
    trust.write_text(f'[[registry]]\nlocation = "{address}"\ninsecure = true\n')
    with log.open("w") as file, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("CONTAINERS_REGISTRIES_CONF", str(trust))
        server = subprocess.Popen(["docker-registry", "serve", settings], stdout=file, stderr=file)
        try:
            wait_for("the registry", lambda: "listening on" in log.read_text())
            yield address, log
        finally:
            server.kill()
            server.wait()


@pytest.fixture(scope="session")
def job_images(cluster, builds, sandbox_image):
    """As the chart takes them. The node holds them all."""
    built = {name: build.result() for name, build in builds.items()}
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(cluster.load_image, built.values()))
    return {**built, "sandbox": sandbox_image, "pullPolicy": "Never"}


@pytest.fixture(scope="session")
def release(cluster, job_images):
    put_model_on(cluster.volume)
    put_lean_on(cluster.volume)
    release = install(cluster, job_images)
    if hold := os.environ.get("LARL_E2E_HOLD"):  # See .ci/run.
        wait_for("the other tests to end", lambda: not Path(hold).exists(), _WAIT_SECONDS)
    return release
