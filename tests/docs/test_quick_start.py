import subprocess

from tests.docs.pages import fenced
from tests.support.jobs import REPOSITORY
from tests.support.runs import LARL

PAGE = REPOSITORY / "docs" / "quick-start.md"


def test_the_task_that_a_reader_types_passes_its_check(tmp_path):
    (script,) = (block for block in fenced(PAGE, "sh") if block.startswith("mkdir"))
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)
    (workflow,) = fenced(PAGE, "yaml")
    (tmp_path / "tasks" / "backup" / "workflow.yaml").write_text(workflow)
    result = subprocess.run([LARL, "tasks", "check", "--run", "tasks"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result
