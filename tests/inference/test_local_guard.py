"""A local vLLM, played by a script that like vLLM asks no key of its control routes."""

import asyncio
import os
import sys
from contextlib import closing

import aiohttp
import psutil
import pytest

from leanagentrl.errors import RunError
from leanagentrl.inference.engine import EngineClient
from leanagentrl.manifests.engines import engines
from leanagentrl.run.local_engines import LocalEngines
from leanagentrl.run.sweeper import swept_folder
from tests.support.jobs import make_job

VLLM = """
import argparse
from aiohttp import web
parser = argparse.ArgumentParser()
for option in ("--uds", "--host", "--port"):
    parser.add_argument(option)
given, _ = parser.parse_known_args()
async def answer(request):
    return web.Response()
app = web.Application()
app.router.add_route("*", "/{path:.*}", answer)
web.run_app(app, **({"path": given.uds} if given.uds else {"host": given.host, "port": int(given.port)}))
"""


async def test_only_the_run_can_reach_the_routes_that_load_weights(tmp_path, monkeypatch):
    (tmp_path / "vllm").write_text(f"#!{sys.executable}{VLLM}")
    (tmp_path / "vllm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (engine,) = engines(make_job(inference={"engine": "vllm"}).spec)
    with swept_folder("MARK") as private, closing(LocalEngines("key", tmp_path, private)) as replicas:
        replicas.start(engine, tmp_path, {})
        async with asyncio.timeout(120), EngineClient("key") as client, aiohttp.ClientSession() as stranger:
            while not await client.is_healthy(url := (await replicas.inference_urls())[0]):
                await asyncio.sleep(0.1)
            await client.load_weights(url, tmp_path)
            assert (await stranger.post(f"{url}/collective_rpc")).status == 401

            children = {" ".join(each.cmdline()): each for each in psutil.Process().children()}
            guard, vllm = (next(children[c] for c in children if mark in c) for mark in ("--socket", "--uds"))
            assert (vllm.net_connections("inet"), private.stat().st_mode & 0o077) == ([], 0)
            guard.kill()
            with pytest.raises(RunError, match="ended with status -9"):
                while await replicas.inference_urls():
                    await asyncio.sleep(0.1)
