"""Calls to the API server about pods. ConnectionError means that asking again may help."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Container, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from http import HTTPStatus
from typing import Any, cast

import aiohttp
import tenacity
from kubernetes.aio.client import ApiClient, Configuration, CoreV1Api, V1Pod
from kubernetes.aio.config import load_incluster_config

from leanagentrl.errors import InfrastructureError, in_words
from leanagentrl.manifests.names import Manifest

CALL_SECONDS = 20

_WATCH_SECONDS = 900


def configuration() -> Configuration:
    settings = Configuration()
    load_incluster_config(settings)
    return settings


@asynccontextmanager
async def client() -> AsyncIterator[CoreV1Api]:
    """A new one, because a shared one has 100 connections and each sandbox keeps one."""
    async with ApiClient(configuration()) as connections:
        yield CoreV1Api(connections)


def retrying(seconds: float) -> tenacity.AsyncRetrying:
    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(ConnectionError),
        wait=tenacity.wait_random_exponential(0.2, 10),
        stop=tenacity.stop_after_delay(seconds),
        reraise=True,
    )


@contextmanager
def connection_errors() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        raise ConnectionError(in_words(error)) from error


async def create(calls: CoreV1Api, pod: Manifest) -> None:
    """An earlier try may have made it."""
    with connection_errors():
        response = await calls.create_namespaced_pod_without_preload_content(
            pod["metadata"]["namespace"], cast(V1Pod, pod), _request_timeout=CALL_SECONDS
        )
        async with response:
            if response.status != HTTPStatus.CONFLICT or '"AlreadyExists"' not in await response.text():
                await raise_for_status(response)


async def watch(
    calls: CoreV1Api, namespace: str, **selectors: Any
) -> AsyncGenerator[tuple[str, Manifest], None]:
    """Each pod as it is, and then each change to one, with its kind, until the server ends the watch."""
    with connection_errors():
        response = await calls.list_namespaced_pod_without_preload_content(
            namespace, watch=True, _request_timeout=_WATCH_SECONDS, **selectors
        )
        async with response:
            await raise_for_status(response)
            async for line in response.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                yield event["type"], event["object"]


async def remove_strays(calls: CoreV1Api, namespace: str, selector: str, kept: Container[str]) -> None:
    with connection_errors():
        response = await calls.list_namespaced_pod_without_preload_content(
            namespace, label_selector=selector, _request_timeout=CALL_SECONDS
        )
        await raise_for_status(response)
        pods = (await response.json())["items"]
    for name in (pod["metadata"]["name"] for pod in pods):
        if name not in kept:
            await delete(calls, namespace, name)


async def delete(calls: CoreV1Api, namespace: str, name: str) -> None:
    with connection_errors():
        response = await calls.delete_namespaced_pod_without_preload_content(
            name, namespace, _request_timeout=CALL_SECONDS
        )
        async with response:
            await raise_for_status(response, unless=HTTPStatus.NOT_FOUND)


async def raise_for_status(response: aiohttp.ClientResponse, unless: int | None = None) -> None:
    if response.ok or response.status == unless:
        return
    text = await response.text()
    with suppress(ValueError, LookupError, TypeError):  # A proxy's answer is no Status.
        text = json.loads(text)["message"]
    answer = f"the API server answered {response.status}: {text}"
    busy = (
        response.status >= 500
        or response.status
        in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.CONFLICT)  # Others are drawing on a quota.
        or "exceeded quota" in answer
    )
    raise (ConnectionError if busy else InfrastructureError)(answer)
