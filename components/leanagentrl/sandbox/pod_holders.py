"""Pulls images ahead on a cluster. A small, idle pod of an image has some node pull it, keeps it from that
node's clean-up, and draws the group's sandboxes there. It goes when the first of them has a node."""

import asyncio
import logging
from contextlib import AbstractAsyncContextManager, aclosing

from leanagentrl.concurrency import task_group
from leanagentrl.errors import InfrastructureError
from leanagentrl.manifests.sandbox import HOLDER_LABEL, IMAGE_LABEL, READER_LABEL, image_labels
from leanagentrl.sandbox.pod_api import client, retrying, watch

HOLDER_ROOM = {"cpus": 0.001, "memory": "64Mi", "disk": "16Mi"}

_HOLD_SECONDS = 6 * 3600
_LOOK_SECONDS = 2

log = logging.getLogger(__name__)


class Holders:
    def __init__(self, most: int) -> None:
        self._places = asyncio.Semaphore(most)

    async def hold(self, image: str, holder: AbstractAsyncContextManager[object], namespace: str) -> None:
        try:
            async with self._places, asyncio.timeout(_HOLD_SECONDS), task_group() as group:
                holding = group.create_task(_keep(holder))
                await retrying(_HOLD_SECONDS)(_first_sandbox, image, namespace)
                holding.cancel()
        except (InfrastructureError, ConnectionError, TimeoutError) as error:
            log.warning("%s is not held ahead: %s", image, str(error) or "its group did not come")


async def _keep(holder: AbstractAsyncContextManager[object]) -> None:
    await asyncio.sleep(_LOOK_SECONDS)  # There may be a sandbox already.
    async with holder:
        await asyncio.Future()


async def _first_sandbox(image: str, namespace: str) -> None:
    labels = f"{IMAGE_LABEL}={image_labels(image)[IMAGE_LABEL]},!{HOLDER_LABEL},!{READER_LABEL}"
    async with (
        client() as calls,
        aclosing(watch(calls, namespace, label_selector=labels, field_selector="spec.nodeName!=")) as pods,
    ):
        async for _, pod in pods:
            if "deletionTimestamp" not in pod["metadata"]:
                return
    raise ConnectionError("the watch ended")
