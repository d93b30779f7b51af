"""The model that a rollout worker's episodes speak to."""

from pathlib import Path
from typing import TYPE_CHECKING

from leanagentrl.agent.conversation import Conversation
from leanagentrl.agent.endpoint import EndpointConversation
from leanagentrl.agent.token_conversation import TokenConversation
from leanagentrl.inference.api import ApiAccess
from leanagentrl.inference.router import Route
from leanagentrl.spec.job import JobSpec

if TYPE_CHECKING:
    from leanagentrl.agent.chat import Chat


class Policy:
    def __init__(self, spec: JobSpec, model: Path | ApiAccess) -> None:
        self._limit = spec.agent.max_context_tokens
        self._model: Chat | ApiAccess
        if isinstance(model, Path):
            from leanagentrl.agent import chat  # Once the worker has chosen how to import transformers.

            self._model = chat.Chat(model, spec.model.chat_template, self._limit)
        else:
            self._model = model

    def conversation(self, route: Route) -> Conversation:
        if isinstance(self._model, ApiAccess):
            return EndpointConversation(self._model, self._limit)
        return TokenConversation(self._model, route)
