"""The manual's blocks that are neither commands nor YAML."""

import ast
import json
import re
import tomllib

from leanagentrl.spec.reading import validate
from leanagentrl.tasks.config import TaskConfig
from tests.docs.pages import each_page, fenced, tokens
from tests.support.jobs import REPOSITORY

CHECKED_ELSEWHERE = ("sh", "yaml")


def is_from_an_example(block):
    """tests/verifier and tests/games compile those."""
    assert any(block in path.read_text() for path in REPOSITORY.glob("examples/**/*.lean"))


CHECKS = {
    "json": json.loads,
    "toml": lambda block: validate(tomllib.loads(block), TaskConfig, "the block"),
    "lean": is_from_an_example,
    "python": ast.parse,
}


@each_page
def test_each_block_is_sound(page):
    for language, check in CHECKS.items():
        for block in fenced(page, language):
            check(block)


@each_page
def test_no_command_or_manifest_is_in_a_block_that_goes_unchecked(page):
    blocks = [token for token in tokens(page) if token.type in ("fence", "code_block")]
    unchecked = [block.content for block in blocks if block.info not in (*CHECKS, *CHECKED_ELSEWHERE)]
    assert [each for each in unchecked if re.search(r"^\W*(larl|kubectl|helm|make|\w+:)\s", each, re.M)] == []


def test_each_name_that_a_users_lean_is_offered_is_defined():
    section = (REPOSITORY / "docs" / "workflows.md").read_text().partition("## Your own Lean")[2]
    offered = re.findall(r"^\| `\w+\.(\w+\??)` ", section, re.M)
    sources = "".join(
        (REPOSITORY / "lean" / "Verifier" / name).read_text()
        for name in ("Episode.lean", "Shell/Syntax.lean")
    )
    defined = re.findall(r"^(?:  |def (?:\w+\.)?)(\w+\??) [:(]", sources, re.M)
    assert offered and set(offered) <= set(defined)
