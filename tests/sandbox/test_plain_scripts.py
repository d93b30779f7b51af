import pytest

from leanagentrl.sandbox.plain_scripts import only_reads
from leanagentrl.tasks.builtin import FILE_CHORE


def test_the_demos_checks_only_read():
    lines = FILE_CHORE["workflow.yaml"].format(folder="a", file="b", name="c").splitlines()[1:4]
    assert all(only_reads(line.partition(": ")[2]) for line in lines)


@pytest.mark.parametrize(
    "script",
    [
        "cat a >b",
        "cat a | tee b",
        "test -e a; touch b",
        "test -e a\ntouch b",
        "test -e a & touch b",
        "test -e $(touch b)",
        'test -e "`touch b`"',
        "test -e \\' ; touch b ; : \\'",
        "cmp a <(touch b)",
        "test.sh",
        "catkin build",
    ],
)
def test_a_check_that_could_write_is_not_taken_for_one(script):
    assert not only_reads(script)
