"""A command's start is as slow as what it imports."""

import subprocess
import sys

from huggingface_hub import hf_hub_download

from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml
from leanagentrl.verifier.build import executable
from tests.support.jobs import DEMO

SLOW = {
    *("torch", "transformers", "ray", "numpy", "pyarrow", "swebench"),
    *("aiohttp", "kubernetes", "rattler", "dulwich", "urllib3"),
}
LARL = "from leanagentrl.cli.main import main; main()"


def imported(program, *arguments):
    command = [sys.executable, "-X", "importtime", "-c", program, *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    modules = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "leanagentrl" in modules
    return modules


def test_help_imports_nothing_slow():
    assert imported(LARL, "--help") & {*SLOW, "huggingface_hub", "lean_interact"} == set()


def test_validate_imports_nothing_slow_and_asks_the_hub_nothing_about_a_model_that_it_has():
    executable()
    hf_hub_download(read_yaml(DEMO, Job).spec.model.name, "config.json")
    assert imported(LARL, "validate", DEMO) & {*SLOW, "httpcore2"} == set()


def test_a_local_run_imports_ray_only_once_it_has_bound_it_to_loopback():
    assert imported("import leanagentrl.cli.live, leanagentrl.run.local") & {"ray", "torch"} == set()
