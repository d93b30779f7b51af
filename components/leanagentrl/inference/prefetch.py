"""The route that reads weights into a node's page cache, while its replica still serves the old ones."""

import asyncio
from pathlib import Path

import msgspec
from aiohttp import web

from leanagentrl.inference.wire import PrefetchRequest

_READ_BYTES = 2**24


async def prefetch(request: web.Request) -> web.Response:
    try:
        folder = msgspec.json.decode(await request.read(), type=PrefetchRequest).folder
        await asyncio.to_thread(_read_weights, Path(folder))
    except (OSError, ValueError) as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    return web.Response()


def _read_weights(folder: Path) -> None:
    for path in folder.glob("*.safetensors"):
        with path.open("rb") as file:
            while file.read(_READ_BYTES):
                pass
