"""The model that a rollout worker's episodes speak to."""

from pathlib import Path

from leanagentrl.agent.chat import Chat
from leanagentrl.agent.conversation import Conversation
from leanagentrl.agent.endpoint import EndpointConversation
from leanagentrl.agent.token_conversation import TokenConversation
from leanagentrl.inference.api import ApiAccess
from leanagentrl.inference.router import Route
from leanagentrl.spec.job import JobSpec


class Policy:
    def __init__(self, spec: JobSpec, model: Path | ApiAccess) -> None:
        self._limit = spec.agent.max_context_tokens
        self._model = Chat(model, spec.model.chat_template, self._limit) if isinstance(model, Path) else model

    def conversation(self, route: Route) -> Conversation:
        if isinstance(self._model, Chat):
            return TokenConversation(self._model, route)
        return EndpointConversation(self._model, self._limit)
