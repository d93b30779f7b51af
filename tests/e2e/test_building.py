"""`larl tasks build` with real buildah, and a real registry on loopback."""

import json
import os
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from leanagentrl.errors import InputError
from leanagentrl.run.checks import check_needs, load_tasks
from leanagentrl.sandbox.pod import PodSandboxes
from leanagentrl.spec.sandbox import Sandbox
from tests.support.jobs import make_job
from tests.tasks.folders import write_task


def test_images_are_pushed_once_under_the_tags_that_a_job_looks_for(registry, tmp_path):
    address, _ = registry

    def build():
        variables = {"LARL_CACHE": tmp_path / "cache"}
        larl = [sys.executable, "-c", "from leanagentrl.cli.main import main; main()"]
        arguments = [
            "tasks",
            "build",
            tmp_path / "set",
            "--registry",
            f"{address}/lab",
            "--builder",
            "buildah",
        ]
        done = subprocess.run(larl + arguments, env=os.environ | variables, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def tasks():
        source = {"path": "set", "registry": f"{address}/lab", "exclude": ["broken"]}
        return load_tasks(make_job(tasks={"train": [source]}).spec, tmp_path, tmp_path / "cache")[0]

    def start():
        check_needs(PodSandboxes(Sandbox(), "unused", {}), tasks())

    def wanted():
        return {needs.image for task in tasks() for needs in task.every_needs}

    def pushed():
        with build_opener(ProxyHandler({})).open(f"http://{address}/v2/lab/tasks/tags/list") as answer:
            return {f"{address}/lab/tasks:{tag}" for tag in json.load(answer)["tags"]}

    files = {"environment/Dockerfile": "FROM scratch\nCOPY data /data", "environment/data": "1"}
    separate = {"task.toml": "[verifier.environment]", "tests/Dockerfile": "FROM scratch\nCOPY . /tests"}
    write_task(tmp_path / "set/one", files)
    write_task(tmp_path / "set/same-image", files | separate)
    write_task(tmp_path / "set/broken", files | {"environment/data": None})
    with pytest.raises(InputError, match=r"one: its image is not in the registry.*\n.* for same-image"):
        start()
    code, output = build()
    assert code == 2 and "broken/environment/Dockerfile: buildah could not build it" in output, output
    assert pushed() == (first := wanted()) and len(first) == 2
    write_task(tmp_path / "set/broken", files)
    write_task(tmp_path / "set/one", files | {"environment/data": "2"})
    with pytest.raises(InputError, match=r"set/one: .* run `larl tasks build`[^\n]*$"):
        start()
    code, output = build()
    assert code == 0 and "1 now, 2 before" in output, output
    assert pushed() == wanted() > first
    start()
    subprocess.run(["buildah", "rmi", *pushed()], check=True, capture_output=True)
