"""Asks a registry which of the images that `larl tasks build` makes it has. They are the tags of one
repository, so a few requests cover any number of tasks."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable
from http import HTTPStatus
from urllib.request import parse_http_list, parse_keqv_list

import aiohttp
import msgspec
from yarl import URL

from leanagentrl.spec.needs import qualified

_SECONDS = 20
_PAGE_TAGS = 1000
_PLAIN_HOSTS = ("localhost", "127.0.0.1")

log = logging.getLogger(__name__)


class _Page(msgspec.Struct):
    tags: list[str] | None


class _Grant(msgspec.Struct):
    token: str = ""
    access_token: str = ""


def missing_images(images: Iterable[str]) -> set[str]:
    """We hold no login, so nothing is known to be missing from a registry that needs one."""
    repositories = defaultdict(set)
    for image in images:
        repositories[image.rpartition(":")[0]].add(image)
    missing = set()
    for repository, wanted in repositories.items():
        try:
            tags = asyncio.run(_tags(qualified(repository)))
        except (aiohttp.ClientError, OSError, ValueError, LookupError, msgspec.DecodeError) as error:
            why = f"status {error.status}" if isinstance(error, aiohttp.ClientResponseError) else repr(error)
            log.warning("%s cannot be listed (%s), so its images are taken to be built", repository, why)
        else:
            missing |= wanted - {f"{repository}:{tag}" for tag in tags}
    return missing


async def _tags(repository: str) -> set[str]:
    host, _, path = repository.partition("/")
    scheme = "http" if host.partition(":")[0] in _PLAIN_HOSTS else "https"
    server = "registry-1.docker.io" if host == "docker.io" else host
    url: URL | None = URL(f"{scheme}://{server}/v2/{path}/tags/list?n={_PAGE_TAGS}")
    tags: set[str] = set()
    headers: dict[str, str] = {}
    async with asyncio.timeout(_SECONDS), aiohttp.ClientSession() as session:
        while url:
            async with session.get(url, headers=headers) as response:
                if response.status == HTTPStatus.UNAUTHORIZED and not headers:
                    headers = await _as_anybody(session, response)
                    continue
                if response.status == HTTPStatus.NOT_FOUND and b"NAME_UNKNOWN" in await response.read():
                    break
                response.raise_for_status()
                tags.update(msgspec.json.decode(await response.read(), type=_Page).tags or ())
                url = URL(following["url"]) if (following := response.links.get("next")) else None
    return tags


async def _as_anybody(session: aiohttp.ClientSession, refusal: aiohttp.ClientResponse) -> dict[str, str]:
    """Even a public repository wants a token."""
    scheme, _, challenge = refusal.headers.get("WWW-Authenticate", "").partition(" ")
    if scheme.lower() != "bearer":
        refusal.raise_for_status()
    asked = parse_keqv_list(parse_http_list(challenge))
    async with session.get(asked.pop("realm"), params=asked, raise_for_status=True) as response:
        grant = msgspec.json.decode(await response.read(), type=_Grant)
    return {"Authorization": f"Bearer {grant.token or grant.access_token}"}
