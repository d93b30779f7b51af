"""One commit of a git repository over HTTP, for tasks and for models."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.spec.git import CREDENTIALS_VARIABLE

WAIT_SECONDS = 300


def check_out(url: str, commit: str, folder: Path) -> None:
    """Files in Git LFS stay pointers. The objects are left in a folder beside this one."""
    from dulwich.client import HTTPUnauthorized, Urllib3HttpGitClient
    from dulwich.errors import GitProtocolError, NotGitRepository
    from dulwich.index import build_index_from_tree
    from dulwich.objects import Commit, ObjectID
    from dulwich.repo import Repo

    wanted, (user, password) = ObjectID(commit.encode()), credentials(url) or (None, None)
    with Repo.init_bare(folder.with_name("git"), mkdir=True) as repository:
        try:
            client = Urllib3HttpGitClient(url, username=user, password=password, timeout=WAIT_SECONDS)
            client.fetch(url, repository, lambda *_, **__: [wanted], depth=1)
            found = repository[wanted]
        except (NotGitRepository, HTTPUnauthorized):
            raise InputError(f"{url} is no public git repository, and {refusal(url)}") from None
        except (GitProtocolError, OSError, KeyError) as error:
            raise InfrastructureError(f"{url} did not give commit {commit}; is it there? {error}") from None
        if not isinstance(found, Commit):
            raise InputError(f"{url}: {commit} is no commit")
        build_index_from_tree(str(folder), repository.index_path(), repository.object_store, found.tree)


def credentials(url: str) -> tuple[str, str] | None:
    """Each is for the one scheme, host and port that its line names, so no other server is told it."""
    lines = os.environ.get(CREDENTIALS_VARIABLE, "").removeprefix("\ufeff").split()
    for line in lines:
        with suppress(ValueError):  # Its message would quote the line.
            if (known := urlsplit(line)).username is not None and _origin(line) == _origin(url):
                return unquote(known.username), unquote(known.password or "")
    return None


def refusal(url: str) -> str:
    """Ends the message about a server that would not let us in."""
    where = f"{CREDENTIALS_VARIABLE} (on a cluster, spec.gitCredentials)"
    if credentials(url):
        return f"what {where} holds for its server does not open it"
    scheme, _, _ = _origin(url)
    return f"{where} has no line {scheme}://USER:TOKEN@{urlsplit(url).netloc}"


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
