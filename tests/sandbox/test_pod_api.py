"""Answers that a real API server gives only under a race, from a server on loopback."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from kubernetes.aio.client import ApiClient, Configuration, CoreV1Api

from leanagentrl.sandbox.pod_api import create


async def create_against(reason):
    async def refuse(_):
        return web.json_response({"kind": "Status", "reason": reason, "message": "in use"}, status=409)

    application = web.Application()
    application.router.add_post("/api/v1/namespaces/a/pods", refuse)
    async with (
        TestServer(application) as server,
        ApiClient(Configuration(host=f"http://{server.host}:{server.port}")) as client,
    ):
        await create(CoreV1Api(client), {"metadata": {"name": "a", "namespace": "a"}})


async def test_a_conflict_is_tried_again_unless_it_is_with_the_pod_itself():
    await create_against("AlreadyExists")
    with pytest.raises(ConnectionError, match=r"409: in use$"):
        await create_against("Conflict")
