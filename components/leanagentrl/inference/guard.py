"""Stands before a vLLM on loopback, whose own key leaves the routes that load weights and run code open."""

import argparse
import os
from collections.abc import AsyncIterator, Mapping
from functools import partial

import aiohttp
from aiohttp import web

from leanagentrl import bearer
from leanagentrl.concurrency import allow_many_connections
from leanagentrl.errors import in_words
from leanagentrl.inference.prefetch import prefetch
from leanagentrl.inference.wire import PREFETCH
from leanagentrl.manifests.names import SECRET_VARIABLE

_SESSION = web.AppKey("session", aiohttp.ClientSession)
_PASSED_HEADERS = ("Authorization", "Content-Type")
_MAX_REQUEST_BYTES = 2**26


def application(engine: str, secret: str, socket: str | None = None) -> web.Application:
    """`engine` is vLLM's base URL. With `socket`, it is reached through that Unix socket."""

    async def session(app: web.Application) -> AsyncIterator[None]:
        # vLLM closes idle connections after five seconds. The caller keeps the deadline, by hanging up.
        connect = partial(aiohttp.UnixConnector, socket) if socket else aiohttp.TCPConnector
        connector = connect(limit=0, keepalive_timeout=2)
        async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as client:
            app[_SESSION] = client
            yield

    app = web.Application(middlewares=[bearer.require(secret)], client_max_size=_MAX_REQUEST_BYTES)
    app.cleanup_ctx.append(session)
    app.router.add_route("*", bearer.HEALTH, partial(_health, engine))
    app.router.add_post(PREFETCH, prefetch)
    app.router.add_route("*", "/{path:.*}", partial(_forward, engine))
    return app


async def _health(engine: str, request: web.Request) -> web.Response:
    """Anyone may ask, so nothing of the request is passed on."""
    return await _ask(request.app, "GET", engine + bearer.HEALTH, {}, b"")


async def _forward(engine: str, request: web.Request) -> web.Response:
    url = engine + request.rel_url.raw_path_qs
    return await _ask(request.app, request.method, url, _passed(request.headers), await request.read())


async def _ask(
    app: web.Application, method: str, url: str, headers: Mapping[str, str], body: bytes
) -> web.Response:
    try:
        async with app[_SESSION].request(method, url, headers=headers, data=body or None) as answer:
            return web.Response(
                status=answer.status, headers=_passed(answer.headers), body=await answer.read()
            )
    except aiohttp.ClientError as error:
        raise web.HTTPBadGateway(text=f"vLLM does not answer: {in_words(error)}") from None


def _passed(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: headers[name] for name in _PASSED_HEADERS if name in headers}


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Opens vLLM to callers that hold {SECRET_VARIABLE}.")
    parser.add_argument("--host", help="the address to listen on; by default, all")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--engine", required=True, help="vLLM's base URL")
    parser.add_argument("--socket", help="the Unix socket that vLLM listens on, if not a port")
    options = parser.parse_args()
    allow_many_connections()
    web.run_app(
        application(options.engine, os.environ[SECRET_VARIABLE], options.socket),
        host=options.host,
        port=options.port,
        access_log=None,
        backlog=4096,
        handler_cancellation=True,  # vLLM stops sampling for a caller that has gone.
    )


if __name__ == "__main__":
    main()
