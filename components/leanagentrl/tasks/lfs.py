"""Files that a git repository keeps in Git LFS.

dulwich's own client holds a whole file in memory, waits for ever, and puts signed URLs in its errors."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.tasks.git import WAIT_SECONDS, credentials, refusal

if TYPE_CHECKING:  # Each is imported where it is used, so that `larl validate` stays quick.
    from dulwich.lfs import LFSPointer
    from urllib3 import BaseHTTPResponse

_MAX_POINTER_BYTES = 1024
_POINTER_START = b"version https://git-lfs."
_CHUNK_BYTES = 2**20
_JSON = dict.fromkeys(["Accept", "Content-Type"], "application/vnd.git-lfs+json")


def is_pointer(file: Path) -> bool:
    return file.stat().st_size < _MAX_POINTER_BYTES and file.read_bytes().startswith(_POINTER_START)


def lfs_server(url: str, tree: Path) -> str:
    """Of the repository at `url`, which is checked out in `tree`."""
    from dulwich.config import ConfigFile

    with suppress(FileNotFoundError, KeyError, ValueError):
        named = ConfigFile.from_path(tree / ".lfsconfig").get(b"lfs", b"url").decode()
        scheme, _, rest = named.partition("://")
        return f"{scheme}://{rest.rpartition('@')[2]}".rstrip("/")
    return f"{url.rstrip('/').removesuffix('.git')}.git/info/lfs"


@retry(
    retry=retry_if_exception_type(InfrastructureError),
    stop=stop_after_attempt(4),
    wait=wait_exponential(2),
    reraise=True,
)
def download(server: str, file: Path, target: Path) -> None:
    """Writes what the pointer in `file` stands for, or raises."""
    from dulwich.lfs import LFSPointer

    pointer = LFSPointer.from_bytes(file.read_bytes())
    if not (pointer and pointer.is_valid_oid()):
        raise InputError(f"{file.name} is a damaged Git LFS pointer")
    what = f"{file.name}, from the Git LFS server {server}"
    href, headers = _locate(server, pointer, what)
    digest = hashlib.sha256()
    with _request(what, "GET", href, headers) as answer, target.open("wb") as written:
        if answer.status != 200:
            raise InfrastructureError(f"{what}: HTTP {answer.status}")
        for chunk in answer.stream(_CHUNK_BYTES):
            digest.update(chunk)
            written.write(chunk)
            if written.tell() > pointer.size:
                break
        written.flush()
        os.fsync(written.fileno())
    if digest.hexdigest() != pointer.oid:
        raise InfrastructureError(f"{what}: what arrived is not what the commit names")


def _locate(server: str, pointer: "LFSPointer", what: str) -> tuple[str, dict[str, str]]:
    """The URL of the file, with its headers. Both may hold a secret."""
    wanted = {"oid": pointer.oid, "size": pointer.size}
    question = {"operation": "download", "transfers": ["basic"], "objects": [wanted]}
    with _request(what, "POST", f"{server}/objects/batch", _JSON | _login(server), json=question) as answer:
        if answer.status in (401, 403, 404):
            raise InputError(
                f"{what}: HTTP {answer.status}; the server is private or absent, and {refusal(server)}"
            )
        try:
            (found,) = answer.json()["objects"]
            if found.get("error", {}).get("code") in (404, 410):
                raise InputError(f"{what}: the server does not have it; run `git lfs push --all`")
            action = found["actions"]["download"]
            login = {} if found.get("authenticated") else _login(action["href"])
            given = {name.lower(): value for name, value in (action.get("header") or {}).items()}
            return action["href"], login | given
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InfrastructureError(f"{what}: HTTP {answer.status}, with no place to fetch it") from None


def _login(url: str) -> dict[str, str]:
    from urllib3 import make_headers

    known = credentials(url)
    return make_headers(basic_auth=":".join(known)) if known else {}


@contextmanager
def _request(
    what: str, method: str, url: str, headers: dict[str, str], json: Any = None
) -> Iterator["BaseHTTPResponse"]:
    from dulwich.client import default_urllib3_manager
    from urllib3 import Retry
    from urllib3.exceptions import HTTPError

    # urllib3 logs the whole URL when it tries again. It drops `Authorization` on a redirect to another host.
    redirects_alone = Retry(total=None, connect=0, read=0, other=0, status=0, redirect=5)
    pools = default_urllib3_manager(None, base_url=url, timeout=WAIT_SECONDS)
    options: dict[str, Any] = {"preload_content": False, "retries": redirects_alone, "json": json}
    try:
        with pools.request(method, url, headers={**pools.headers, **headers}, **options) as answer:
            yield answer
    except HTTPError as error:  # Its text quotes the URL.
        raise InfrastructureError(f"{what}: {type(getattr(error, 'reason', error)).__name__}") from None
