"""What the manual tells a reader to type."""

import json
import re
import shlex
import tomllib
from itertools import dropwhile, groupby, pairwise

import pytest
import typer
from ruamel.yaml import YAML

from leanagentrl.cli.app import app
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml, validate
from tests.docs.pages import PAGES, each_page, fenced, inline
from tests.support.jobs import DEMO, REPOSITORY, job_document

LARL = typer.main.get_command(app)
TARGETS = re.findall(r"^([\w.]+):", (REPOSITORY / "Makefile").read_text(), re.MULTILINE)
VALUES = YAML(typ="safe").load(REPOSITORY / "charts" / "leanagentrl" / "values.yaml")
EXTRAS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
OUR_PATH = re.compile(r"(examples|charts|images|benchmarks|tests|crds)(/[\w./-]+)$")


def commands(page):
    """Each as its words, without the variables that are set before it."""
    for block in fenced(page, "sh"):
        reader = shlex.shlex(
            block.replace("\\\n", " ").replace("\n", "\n ; "), posix=True, punctuation_chars=True
        )
        reader.whitespace_split = True
        for ends, group in groupby(reader, {";", "|", "&&", ">", ">>"}.__contains__):
            if not ends and (words := list(dropwhile(re.compile(r"\w+=").match, group))):
                yield [words[0].removeprefix(".venv/bin/"), *words[1:]]


def mentions(page):
    return [each.content.split() for each in inline(page, "code_inline") if each.content.split()]


def subcommand(words):
    command = LARL
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"larl has no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def check_larl(words):
    command, arguments = subcommand(words)
    given = command.make_context("larl", arguments).params
    if overrides := given.get("overrides"):
        named = REPOSITORY / given["manifest"]
        read_yaml(named if OUR_PATH.match(str(given["manifest"])) else DEMO, Job, overrides)


@each_page
def test_each_larl_command_is_accepted_with_its_settings(page):
    for program, *words in commands(page):
        if program == "larl":
            check_larl(words)


@pytest.mark.parametrize(
    "line", ["train job.yaml", "run", "run job.yaml --folder x", "run job.yaml --set spec.sead=1"]
)
def test_a_wrong_command_would_be_noticed(line):
    with pytest.raises(Exception, match=r"train|manifest|JOB|--folder|sead"):
        check_larl(line.split())


@each_page
def test_each_command_and_option_in_the_text_exists(page):
    for program, *words in mentions(page):
        if program == "larl":
            command, arguments = subcommand(words)
            options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
            assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(arguments))) <= {*options, "--help"}


@each_page
def test_other_commands_name_targets_files_and_values_that_exist(page):
    for program, *words in [*commands(page), *mentions(page)]:
        if program == "make" and words:
            assert words[0] in TARGETS
        if program == "pip":
            assert set(re.findall(r"(?:leanagentrl|\.|\.whl)\[(\w+)\]", " ".join(words))) <= EXTRAS.keys()
        if program == "kubectl" and "patch" in words and "larj" in words:
            validate(job_document(**json.loads(words[words.index("-p") + 1])["spec"]), Job, "the patch")
        if program in ("larl", "kubectl", "helm", "kind", "docker", "python", "pytest"):
            assert [each for each in words if OUR_PATH.match(each) and not (REPOSITORY / each).exists()] == []
        for option, setting in pairwise(words if program == "helm" else ()):
            if option == "--set" and "=" in setting:
                node = VALUES
                for key in setting.partition("=")[0].split("."):
                    node = node[key]


def test_every_command_is_in_the_manual():
    shown = {tuple(words[:2]) for page in PAGES for words in [*commands(page), *mentions(page)]}
    assert {name for name in LARL.commands if ("larl", name) not in shown} == set()
