"""One pass over a job: look, decide, write."""

import logging
from datetime import UTC, datetime

import aiohttp
from kubernetes.aio.dynamic.exceptions import ConflictError, DynamicApiError

from leanagentrl.manifests.names import Manifest
from leanagentrl.manifests.settings import Settings
from leanagentrl.spec.job import KIND
from leanagentrl.spec.status import Status
from leanagentrl_operator import causes, pods
from leanagentrl_operator.api import Api, RefusedError
from leanagentrl_operator.decision import POLL_SECONDS, Seen, claim_name, coordinator, decide
from leanagentrl_operator.metrics import JobStates
from leanagentrl_operator.polling import poll
from leanagentrl_operator.status import changed, completed, event

_CONFLICT_SECONDS = 1

logger = logging.getLogger(__name__)


class Reconciler:
    def __init__(
        self, api: Api, session: aiohttp.ClientSession, settings: Settings, states: JobStates
    ) -> None:
        self._api = api
        self._session = session
        self._settings = settings
        self._states = states

    async def one_pass(self, name: str) -> float | None:
        """The seconds until the job is due again, if it is."""
        job = await self._api.get(KIND, name)
        if job is None or pods.is_deleted(job):
            self._states.note_deleted(name)
            return None
        try:
            return await self._bring_into_line(job)
        except ConflictError:  # Something changed after it was read.
            return _CONFLICT_SECONDS

    async def _bring_into_line(self, job: Manifest) -> float | None:
        seen = await self._look(job)
        decision = decide(seen, self._settings)
        job, status = await self._record(job, decision.status), decision.status
        try:
            for write in decision.writes:
                await self._api.write(write)
        except RefusedError as error:
            if not status.finished:  # Its reason is final.
                status = changed(status, causes.of_refusal(str(error)))
                await self._record(job, completed(status, status.observed_generation, seen.now))
            logger.warning("job %s: %s", pods.name(job), error)
            return POLL_SECONDS
        return decision.again_in

    async def _look(self, job: Manifest) -> Seen:
        if "status" not in job:  # A status is written before any child is made.
            return Seen(job, [], datetime.now(UTC))
        children = await self._api.children(job)
        claim = await self._api.get("PersistentVolumeClaim", claim_name(job, children, self._settings))
        progress = await poll(self._session, coordinator(Status.model_validate(job["status"]), children))
        return Seen(job, children, datetime.now(UTC), claim, progress)

    async def _record(self, job: Manifest, status: Status) -> Manifest:
        before = Status.model_validate(job.get("status", {}))
        if status != before:
            job = await self._api.set_status(job, status)
        self._states.note(pods.name(job), status)
        if news := event(before, status):
            logger.info("job %s: %s: %s", pods.name(job), news.reason, news.message)
            try:
                await self._api.announce(job, news)
            except DynamicApiError as error:  # The status says the same.
                logger.warning("job %s: an event was lost: %s", pods.name(job), error.summary())
        return job
