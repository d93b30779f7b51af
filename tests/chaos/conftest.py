from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.conftest import (  # noqa: F401
    builds,
    cluster,
    pytest_collection_modifyitems,
    pytest_runtest_makereport,
    sandbox_image,
)
from tests.e2e.harness.images import build_image
from tests.e2e.harness.release import install


@pytest.fixture(scope="session")
def release(cluster, sandbox_image):  # noqa: F811
    """With no vLLM, whose image is the slowest to build."""

    def build_and_load(name):
        image = build_image(name, "images/Dockerfile")
        cluster.load_image(image)
        return name, image

    with ThreadPoolExecutor(2) as threads:
        images = dict(threads.map(build_and_load, ("trainer", "verifier", "operator")))
    return install(cluster, {**images, "sandbox": sandbox_image, "pullPolicy": "Never"})
