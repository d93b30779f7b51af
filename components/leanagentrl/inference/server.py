"""The embedded sampler behind vLLM's routes: `python -m leanagentrl.inference.server`."""

import asyncio
import os
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec
import transformers
import typer
from aiohttp import web
from aiohttp.typedefs import Handler

from leanagentrl import bearer
from leanagentrl.inference.batch import Row
from leanagentrl.inference.chat import ChatRequest, StructuredChat
from leanagentrl.inference.memory import keep_freed_memory
from leanagentrl.inference.prefetch import prefetch
from leanagentrl.inference.sampler import Sampler
from leanagentrl.inference.wire import (
    ABORT,
    ABORTED,
    METRICS,
    PREFETCH,
    RUNNING,
    WAITING,
    Choice,
    CompletionRequest,
    CompletionResponse,
    Logprobs,
    ModelList,
    RpcRequest,
    ServedModel,
)
from leanagentrl.manifests.engines import EngineRole
from leanagentrl.manifests.names import SECRET_VARIABLE

MAX_REQUEST_BYTES = 2**26
# Episodes return from their sandboxes one by one. A short wait lets them share a batch.
QUIET_SECONDS = 0.02
MAX_QUIET_WAITS = 20


class Server:
    def __init__(self, sampler: Sampler, secret: str) -> None:
        self._sampler = sampler
        self._secret = secret
        self._answers: dict[Row, asyncio.Future[Choice | Exception]] = {}
        self._aborted: list[Row] = []
        self._arrived = asyncio.Event()
        # One thread, so that weights never change in the middle of a pass.
        self._model_thread = ThreadPoolExecutor(1)

    def application(self, judge: StructuredChat | None = None) -> web.Application:
        """A judge has no route that changes its weights."""
        middlewares = [bearer.require(self._secret), self._explain]
        application = web.Application(middlewares=middlewares, client_max_size=MAX_REQUEST_BYTES)
        application.cleanup_ctx.append(self._batching)
        application.router.add_get(bearer.HEALTH, self._health)
        if judge:
            application.router.add_get("/v1/models", partial(self._models, judge))
            application.router.add_post("/v1/chat/completions", partial(self._chat, judge))
        else:
            application.router.add_post("/v1/completions", self._complete)
            application.router.add_post("/collective_rpc", self._reload)
            application.router.add_get(METRICS, self._metrics)
            application.router.add_post(ABORT, self._abort)
            application.router.add_post(PREFETCH, prefetch)
        return application

    @web.middleware
    async def _explain(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except (ValueError, OSError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response()

    async def _metrics(self, _: web.Request) -> web.Response:
        running = sum(bool(row.reply) for row in self._answers)
        return web.Response(text=f"{WAITING} {len(self._answers) - running}\n{RUNNING} {running}\n")

    async def _complete(self, request: web.Request) -> web.Response:
        completion = msgspec.json.decode(await request.read(), type=CompletionRequest)
        return _reply(CompletionResponse([await self._sample(completion)]))

    async def _models(self, judge: StructuredChat, _: web.Request) -> web.Response:
        return _reply(ModelList([ServedModel(judge.context_tokens)]))

    async def _chat(self, judge: StructuredChat, request: web.Request) -> web.Response:
        guided = judge.request(msgspec.json.decode(await request.read(), type=ChatRequest))
        return _reply(judge.response(guided, await self._sample(guided)))

    async def _sample(self, request: CompletionRequest) -> Choice:
        row = self._sampler.submit(request)
        self._answers[row] = asyncio.get_running_loop().create_future()
        self._arrived.set()
        try:
            result = await self._answers[row]
        finally:
            # A caller that gave up will ask again, and a slow server would never catch up.
            row.abandoned = True
            del self._answers[row]
        if isinstance(result, Exception):
            raise result
        return result

    async def _abort(self, _: web.Request) -> web.Response:
        """They are answered once the pass that is under way has ended."""
        self._aborted = list(self._answers)
        return web.Response()

    async def _reload(self, request: web.Request) -> web.Response:
        folder = msgspec.json.decode(await request.read(), type=RpcRequest).kwargs["weights_path"]
        await asyncio.wrap_future(self._model_thread.submit(self._sampler.load, folder))
        return web.Response()

    async def _batching(self, _: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(self._run_batches())
        yield
        task.cancel()

    async def _run_batches(self) -> None:
        while True:
            if not self._sampler.is_busy:
                await self._gather()
            ended = await asyncio.wrap_future(self._model_thread.submit(self._sampler.step))
            while self._aborted:
                row = self._aborted.pop()
                row.abandoned = True
                ended.setdefault(row, Choice(row.reply, Logprobs(row.logprobs), ABORTED))
            for row, result in ended.items():
                if (answer := self._answers.get(row)) and not answer.done():
                    answer.set_result(result)

    async def _gather(self) -> None:
        self._arrived.clear()
        await self._arrived.wait()
        for _ in range(MAX_QUIET_WAITS):
            self._arrived.clear()
            await asyncio.sleep(QUIET_SECONDS)
            if not self._arrived.is_set():
                break


def _reply(message: object) -> web.Response:
    return web.json_response(body=msgspec.json.encode(message))


def main(
    model: str = typer.Option(),
    role: EngineRole = "inference",
    chat_template: str | None = None,
    precision: str | None = None,
    seed: int = 0,
    host: str = "127.0.0.1",
    port: int = 8000,
) -> None:
    transformers.logging.disable_progress_bar()
    keep_freed_memory()
    sampler = Sampler(model, precision, seed)
    judge = StructuredChat(sampler, chat_template) if role == "judge" else None
    web.run_app(
        Server(sampler, os.environ[SECRET_VARIABLE]).application(judge),
        host=host,
        port=port,
        access_log=None,
        shutdown_timeout=1,
        backlog=4096,
        handler_cancellation=True,
    )


if __name__ == "__main__":
    typer.run(main)
