"""The verifier pool over HTTP: `python -m leanagentrl.verifier.service --port P --processes N`."""

import argparse
import asyncio
import json
import os
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from leanagentrl import bearer
from leanagentrl.errors import InfrastructureError, InputError
from leanagentrl.manifests.names import SECRET_VARIABLE
from leanagentrl.spec.method import Rewards
from leanagentrl.spec.workflow import Workflow
from leanagentrl.verifier import messages
from leanagentrl.verifier.base import Question, Verifier
from leanagentrl.verifier.handover import receive
from leanagentrl.verifier.pool import LeanPool

MAX_REQUEST_BYTES = 2**30


def application(verifier: Verifier, secret: str) -> web.Application:
    """Opens the verifier before it listens, so that a healthy service has answered a request."""

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        async with verifier:
            yield

    @web.middleware
    async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except InputError as error:
            raise web.HTTPUnprocessableEntity(text=str(error)) from error
        except InfrastructureError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error
        except (ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"unreadable request: {error!r}") from error

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def check_weights(request: web.Request) -> web.Response:
        return _reply(await verifier.check_weights(Rewards.model_validate(await request.json())))

    async def check_workflow(request: web.Request) -> web.Response:
        asked = msgspec.convert(await request.json(), messages.CheckRequest)
        return _reply(
            await verifier.check_workflow(Workflow.model_validate(asked.workflow), asked.annotation)
        )

    async def score(request: web.Request) -> web.Response:
        group = await asyncio.to_thread(_score_request, await request.read())
        workflow = None if group.workflow is None else Workflow.model_validate(group.workflow)
        return _reply(await verifier.score(group.episodes, workflow, Rewards.model_validate(group.rewards)))

    async def consult(request: web.Request) -> web.Response:
        return _reply(await verifier.consult(msgspec.convert(await request.json(), list[Question])))

    app = web.Application(middlewares=[bearer.require(secret), explain], client_max_size=MAX_REQUEST_BYTES)
    app.cleanup_ctx.append(lifetime)
    app.router.add_get(bearer.HEALTH, health)
    app.router.add_post(messages.CHECK_WEIGHTS, check_weights)
    app.router.add_post(messages.CHECK_WORKFLOW, check_workflow)
    app.router.add_post(messages.SCORE, score)
    app.router.add_post(messages.CONSULT, consult)
    return app


def _score_request(body: bytes) -> messages.ScoreRequest:
    return msgspec.convert(json.loads(body), messages.ScoreRequest)


def _reply(message: object) -> web.Response:
    return web.json_response(body=messages.encode(message))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=f"Serves the Lean verifier to callers that hold {SECRET_VARIABLE}."
    )
    parser.add_argument("--host", help="the address to listen on; by default, all")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--processes", type=int, required=True)
    parser.add_argument("--lean", type=Path, help="a job's own Lean; nothing is served until it exists")
    options = parser.parse_args()
    secret = os.environ.get(SECRET_VARIABLE)
    if not secret:
        parser.error(f"set {SECRET_VARIABLE} to the secret that callers must give")
    if options.processes < 1:
        parser.error("--processes must be at least 1")
    app = application(LeanPool(options.processes, receive(options.lean) if options.lean else None), secret)
    web.run_app(app, host=options.host, port=options.port, access_log=None)


if __name__ == "__main__":
    main()
