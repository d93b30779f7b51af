"""The operator's process. kopf's events only wake a job, so kopf stores nothing and adds no finalizer."""

import asyncio
import logging
import os
from typing import Any

import aiohttp
import kopf
from aiohttp import web
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from leanagentrl.manifests.names import JOB_LABEL
from leanagentrl.manifests.settings import Settings
from leanagentrl.spec.job import GROUP, KIND, PLURAL, VERSION
from leanagentrl_operator.api import WATCHED_PODS, Api
from leanagentrl_operator.liveness import Hearing, ailment
from leanagentrl_operator.metrics import JobStates
from leanagentrl_operator.reconciler import Reconciler
from leanagentrl_operator.work import WorkQueue

_PASSES_AT_ONCE = 8

logger = logging.getLogger(__name__)


async def _log_in() -> None:
    """A kubeconfig is used only where one is named, so that no user's current cluster is served by chance."""
    if path := os.environ.get("KUBECONFIG"):
        await config.load_kube_config(path)
        kopf.on.login()(kopf.login_with_kubeconfig)
    else:
        config.load_incluster_config()
        kopf.on.login()(kopf.login_with_service_account)


async def _watch(namespace: str, queue: WorkQueue, hearing: Hearing) -> None:
    @kopf.on.event(GROUP, VERSION, PLURAL)
    @kopf.on.event("v1", "pods")
    async def changed(event: kopf.RawEvent, resource: kopf.Resource, meta: kopf.Meta, **_: Any) -> None:
        queue.wake(meta["name"] if resource.plural == PLURAL else meta["labels"][JOB_LABEL])
        hearing.hear(meta["uid"], meta["resourceVersion"])
        if event["type"] == "DELETED":
            hearing.forget(meta["uid"])

    settings = kopf.OperatorSettings()
    settings.watching.label_selectors["v1", "pods"] = WATCHED_PODS
    # Each of these would need rights that the operator has no other use for.
    settings.scanning.disabled = True
    settings.posting.enabled = False
    await kopf.operator(settings=settings, namespaces=[namespace], standalone=True)


async def _resync(api: Api, queue: WorkQueue, hearing: Hearing, seconds: float) -> None:
    """Wakes every job now and then, in case an event was lost."""
    while True:
        await asyncio.sleep(seconds)
        try:
            jobs, pods = await api.metadata(KIND), await api.metadata("Pod", WATCHED_PODS)
        except Exception:
            logger.exception("cannot list the jobs")
            continue
        hearing.compare({each["uid"]: each["resourceVersion"] for each in [*jobs, *pods]})
        for job in jobs:
            queue.wake(job["name"])


async def _serve(queue: WorkQueue, hearing: Hearing, states: JobStates) -> None:
    """Metrics at their usual path, and liveness at any other."""

    async def answer(request: web.BaseRequest) -> web.Response:
        if request.path == "/metrics":
            return web.Response(
                body=generate_latest(states), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
            )
        problem = ailment(hearing, queue.longest_pass_seconds)
        return web.Response(status=500 if problem else 200, text=problem or "ok")

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, os.environ["POD_IP"], int(os.environ["LARL_LIVENESS_PORT"])).start()


async def _operate() -> None:
    namespace, settings = os.environ["POD_NAMESPACE"], Settings.from_environment()
    queue, hearing, states = WorkQueue(), Hearing(), JobStates()
    await _log_in()
    await _serve(queue, hearing, states)
    async with ApiClient() as client, aiohttp.ClientSession() as session, asyncio.TaskGroup() as group:
        api = Api(client, namespace)
        reconciler = Reconciler(api, session, settings, states)
        loops = [group.create_task(queue.serve(reconciler.one_pass)) for _ in range(_PASSES_AT_ONCE)]
        loops.append(group.create_task(_resync(api, queue, hearing, settings.resync_seconds)))
        await _watch(namespace, queue, hearing)
        for loop in loops:
            loop.cancel()


if __name__ == "__main__":
    kopf.configure()
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)  # It reports every event otherwise.
    asyncio.run(_operate())
