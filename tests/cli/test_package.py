"""The wheel, built from the source distribution as pip would, and used outside the checkout."""

import re
import subprocess
import sys
import tarfile
import zipfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from leanagentrl.verifier import build
from tests.support.jobs import DEMO, REPOSITORY

LARL = """
import sys
sys.path.insert(0, {site!r})
sys.modules.update(dict.fromkeys({absent!r}))
from leanagentrl.cli import main
assert main.__file__.startswith({site!r})
main.main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    (sdist,) = SdistBuilder(str(REPOSITORY)).build(directory=str(folder))
    with tarfile.open(sdist) as archive:
        assert all(member.isfile() for member in archive)
        archive.extractall(folder / "source")
    (source,) = (folder / "source").iterdir()
    (wheel,) = WheelBuilder(str(source)).build(directory=str(folder))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@pytest.fixture(scope="module")
def plain_larl(site):
    """It can import only what the wheel requires with no extra."""
    (metadata,) = site.glob("*.dist-info/METADATA")
    present = {"leanagentrl", *required(re.findall(r"^Requires-Dist: (.*)", metadata.read_text(), re.M))}
    absent = [
        module
        for module, owners in packages_distributions().items()
        if not present & set(map(canonicalize_name, owners))
    ]
    program = LARL.format(site=str(site), absent=absent)

    def larl(folder, *arguments):
        environment = {"LARL_CACHE": str(folder / "cache")}
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    return larl


def required(lines):
    for requirement in map(Requirement, lines):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield canonicalize_name(requirement.name)
            yield from required(requires(requirement.name) or ())


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not {"__pycache__", ".lake"} & set(path.parts)
    }


def test_the_wheel_has_every_file_of_the_packages_and_of_lean(site):
    lean = {Path("verifier/lean", name): content for name, content in files(build.SOURCES).items()}
    assert Path("verifier/lean/Main.lean") in lean
    assert files(site / "leanagentrl") == files(REPOSITORY / "components" / "leanagentrl") | lean
    assert files(site / "leanagentrl_operator") == files(REPOSITORY / "operator" / "leanagentrl_operator")


def test_with_no_extra_a_job_is_written_checked_and_rendered(plain_larl, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    for arguments in (["init"], ["validate", "job.yaml", "--set=spec.model.name=."], ["render", "job.yaml"]):
        result = plain_larl(tmp_path, *arguments)
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "job.yaml").read_bytes() == DEMO.read_bytes()


@pytest.mark.parametrize(("command", "extra"), [("run", "all"), ("score", "verifier")])
def test_with_no_extra_a_command_names_the_one_that_it_needs(plain_larl, tmp_path, command, extra):
    result = plain_larl(tmp_path, command, DEMO)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, line.endswith(f"leanagentrl[{extra}]")) == (1, True)
