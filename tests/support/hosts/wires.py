"""The model APIs that hosts speak: each reads a request and writes a streamed reply."""

import json
import re
from dataclasses import dataclass, field


@dataclass
class ToolCall:
    name: str
    arguments: dict | str  # text for a free-form tool
    namespace: str | None = None
    id: str = ""


@dataclass
class Request:
    spoken: str = ""  # the model's latest message and calls, as JSON
    news: list[str] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)  # by call id
    tools: list[str] = field(default_factory=list)

    def model_spoke(self, item):
        self.spoken = json.dumps(item)
        self.news.clear()


def text_of(value):
    """Every string in a JSON value, a line each, apart from the labels of content blocks."""
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("type", "cache_control")]
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    return value if isinstance(value, str) else ""


def _stream(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class Anthropic:
    path = "/v1/messages"

    @staticmethod
    def read(body):
        request = Request(tools=[tool.get("name") for tool in body.get("tools", [])])
        for message in body["messages"]:
            content = message["content"]
            if message["role"] == "assistant":
                request.model_spoke(content)
                continue
            for block in [content] if isinstance(content, str) else content:
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    request.results[block["tool_use_id"]] = text_of(block.get("content"))
                else:
                    request.news.append(text_of(block))
        return request

    @staticmethod
    def write(turn, calls, text):
        blocks = [
            (
                {"type": "tool_use", "id": call.id, "name": call.name, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
            )
            for call in calls
        ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
        usage = {"input_tokens": 10, "output_tokens": 1}
        message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "content": []}
        events = [{"type": "message_start", "message": {**message, "model": "m", "usage": usage}}]
        for index, (block, delta) in enumerate(blocks):
            events += [
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        stop = {"stop_reason": "tool_use" if calls else "end_turn"}
        events += [
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return _stream(events)


class Responses:
    path = "/v1/responses"

    @staticmethod
    def read(body):
        offered = [tool for part in (body, *body["input"]) for tool in part.get("tools", [])]
        request = Request(tools=list(Responses._names(offered)))
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind.endswith("_call_output"):
                request.results[item["call_id"]] = text_of(item["output"])
            elif kind.endswith("_call") or item.get("role") == "assistant":
                request.model_spoke(item)
            else:
                request.news.append(text_of(item))
        return request

    @staticmethod
    def write(turn, calls, text):
        message = {"role": "assistant", "content": [{"type": "output_text", "text": text}]}
        items = [Responses._item(call) for call in calls] or [{"type": "message", **message}]
        usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
        return _stream(
            [
                {"type": "response.created", "response": {"id": turn}},
                *({"type": "response.output_item.done", "item": item} for item in items),
                {"type": "response.completed", "response": {"id": turn, "usage": usage}},
            ]
        )

    @staticmethod
    def _names(tools, namespace=""):
        """As the hook is told them. `exec` runs JavaScript, and describes the tools it can call."""
        for tool in tools:
            name = tool.get("name") or tool["type"]
            if "tools" in tool:
                yield from Responses._names(tool["tools"], "" if name == "functions" else name)
            elif name == "exec":
                yield from re.findall(r"(?m)^### `(\w+)`", tool["description"])
            else:
                yield namespace + name

    @staticmethod
    def _item(call):
        item = {"call_id": call.id, "name": call.name}
        if call.namespace:
            item["namespace"] = call.namespace
        if isinstance(call.arguments, str):
            return {"type": "custom_tool_call", "input": call.arguments, **item}
        return {"type": "function_call", "arguments": json.dumps(call.arguments), **item}
