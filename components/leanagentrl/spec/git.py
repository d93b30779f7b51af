"""A model whose name is the URL of a git repository."""

import re
from collections.abc import Iterator

from leanagentrl.spec.base import COMMIT_PATTERN, PATTERN_WORDS, URL_PATTERN

CREDENTIALS_VARIABLE = "LARL_GIT_CREDENTIALS"

_SCHEMES = ("http://", "https://")
_NO_PASSWORD = f"{PATTERN_WORDS[URL_PATTERN]}; a token goes in spec.gitCredentials or {CREDENTIALS_VARIABLE}"
_PINNED = f"{PATTERN_WORDS[COMMIT_PATTERN]}, so that a run that restarts gets the same model"


def is_git_url(name: str) -> bool:
    return name.startswith(_SCHEMES)


def check_git_model(name: str, revision: str | None, name_field: str, revision_field: str) -> None:
    """What was given is not repeated, since it may hold a password."""
    if is_git_url(name) and not re.fullmatch(URL_PATTERN, name):
        raise ValueError(f"{name_field} must be {_NO_PASSWORD}")
    if is_git_url(name) and not re.fullmatch(COMMIT_PATTERN, revision or ""):
        raise ValueError(f"for a model in git, {revision_field} must be {_PINNED}")


def git_rules() -> Iterator[dict[str, str]]:
    """The same in CEL, so that a password is never stored in a job."""
    policy, pool = "self.spec.model", "self.spec.judge.pool"
    for section, name, is_named in (
        (policy, f"{policy}.name", f"!has({policy}.endpoint)"),
        (pool, f"{pool}.model", f"has(self.spec.judge) && has({pool}) && has({pool}.model)"),
    ):
        is_git = " || ".join(f"{name}.startsWith('{scheme}')" for scheme in _SCHEMES)
        revision = f"{section}.revision"
        for field, holds, words in (
            (name, f"{name}.matches(r'{URL_PATTERN}')", _NO_PASSWORD),
            (revision, f"has({revision}) && {revision}.matches(r'{COMMIT_PATTERN}')", _PINNED),
        ):
            yield {
                "rule": f"!({is_named} && ({is_git})) || {holds}",
                "message": f"for a model in git, {field.removeprefix('self.')} must be {words}",
            }
