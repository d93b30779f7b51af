"""Reads a sampled reply as content, reasoning and tool calls, with transformers' response parser."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from transformers import PreTrainedConfig, Qwen3_5TextConfig, Qwen3Config
from transformers.cli.serving.utils import get_response_template
from transformers.utils.chat_parsing.response_parser import ResponseParser
from transformers.utils.chat_parsing.response_templates import ResponseTemplate, load_response_template

from leanagentrl.agent.conversation import Tools, checked_actions, split_thinking
from leanagentrl.episode.recording import Tokens
from leanagentrl.episode.records import Action

LEAD_IN_TOKENS = 64
"""Enough of a prompt's end to hold the header of the reply, and thinking that the template has opened."""

# transformers has no response template for Llama 3, whose tool call is a line that starts a JSON object.
_LLAMA = {
    "start_anchor": "<|start_header_id|>assistant<|end_header_id|>\n\n",
    "fields": {
        "tool_calls": {
            "open_pattern": r'(?m)(?:<\|python_tag\|>|^)[ \t]*(?=\{\s*"(?:name|type)"\s*:)',
            "close": ["<|eot_id|>", "<|eom_id|>"],
            "repeats": True,
            "content": "json",
            "transform": {"type": "function", "function": "{content}"},
        },
        "content": {"content": "text"},
    },
}
# transformers strips all white space around a value, and so the indentation of an edit's first line.
_QWEN_PARAMETER = r"<parameter=(?P<key>[^>\n]+)>\n?(?P<value>.*?)\n?</parameter>"


class Parts(NamedTuple):
    content: str
    reasoning: str
    actions: list[Action]


class Reader:
    def __init__(self, tokenizer: Any, config: PreTrainedConfig, tool_prompt: str | None) -> None:
        self._tokenizer = tokenizer
        template = _response_template(tokenizer, config, tool_prompt) if tool_prompt else None
        self.calls_tools = template is not None and "tool_calls" in template["fields"]
        self._with_calls = self._without_calls = None
        if template:
            rest = {name: field for name, field in template["fields"].items() if name != "tool_calls"}
            self._with_calls = load_response_template(template)
            if rest.keys() - {"content"}:
                self._without_calls = load_response_template(template | {"fields": rest})

    def read(self, reply: list[int] | str, lead_in: Tokens, tools: Tools, cut_off: bool) -> Parts:
        """Given tokens, a delimiter that the model spelled out with ordinary ones stays text."""
        before = self._tokenizer.decode(lead_in[-LEAD_IN_TOKENS:])
        opened = before.rstrip().endswith("<think>")
        for template in filter(None, (self._with_calls if tools else None, self._without_calls)):
            prefix = before if template.start_anchor_re.search(before) else "<think>" * opened
            try:
                return self._parse(template, reply, prefix, tools, cut_off)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                continue
        text = reply if isinstance(reply, str) else self._tokenizer.decode(np.array(reply, np.int32))
        reasoning, content = split_thinking(text, opened)
        return Parts(content, reasoning, [])

    def _parse(
        self, template: ResponseTemplate, reply: list[int] | str, prefix: str, tools: Tools, cut_off: bool
    ) -> Parts:
        tokenizer = None if isinstance(reply, str) else self._tokenizer
        parser = ResponseParser(template, prefix, tools=list(tools or []), tokenizer=tokenizer)
        parser.feed(reply)
        message, last_events = parser.finalize()
        if cut_off and any(event["field"] == "tool_calls" for event in last_events):
            raise ValueError("the reply ends inside a tool call")
        functions = [call["function"] for call in message.get("tool_calls", [])]
        calls = [(each["name"], each.get("arguments", each.get("parameters"))) for each in functions]
        reasoning = message.get("reasoning_content") or message.get("thinking") or ""
        return Parts(message.get("content", "").strip(), reasoning, checked_actions(calls))


def _response_template(tokenizer: Any, config: PreTrainedConfig, tool_prompt: str) -> dict[str, Any] | None:
    """The chat template may be the job's own, so what it asks for outranks the model's type."""
    if "<tool_call>" in tool_prompt and "<arg_key>" not in tool_prompt:
        config = Qwen3_5TextConfig() if "<function=" in tool_prompt else Qwen3Config()
    llama = _LLAMA if '{"name": function name, "parameters":' in tool_prompt else None
    template: dict[str, Any] | None = deepcopy(llama or get_response_template(tokenizer, config))
    if template:
        fields = template["fields"]
        if fields.get("content", {}).get("content") == "text":
            # Or text after a tool call would take the place of the text before it.
            fields["content"] |= {"repeats": True, "join": "\n"}
        if "<parameter=" in fields.get("tool_calls", {}).get("content_args", {}).get("tag_pattern", ""):
            fields["tool_calls"]["content_args"]["tag_pattern"] = _QWEN_PARAMETER
    return template
