"""A model's reply in each wire format: as one document, and as the events of a stream."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass


@dataclass
class Completion:
    """`calls` are (id, name, arguments). `usage` is fresh input, output, cache read and cache write.

    `signature` seals reasoning that the client must send back. `unlisted` output shows only in the total.
    """

    model: str
    text: str
    calls: list
    usage: tuple | None
    ending: str
    signature: str = ""
    unlisted: int = 0


def document(wire, reply):
    body = {"messages": _message, "chat": _chat, "responses": _response}[wire](reply)
    return {key: value for key, value in body.items() if value is not None} | {"id": "reply_1", "model": reply.model}


def events(wire, reply):
    """Return the stream as (name, data) pairs. Texts and arguments come in two pieces."""
    whole = document(wire, reply)
    return list({"messages": _message_events, "chat": _chat_events, "responses": _response_events}[wire](whole))


def server_sent(name, data):
    text = data if isinstance(data, str) else json.dumps(data)
    return ((f"event: {name}\n" if name else "") + f"data: {text}\n\n").encode()


def aws_frame(_name, data):
    """One event in AWS's binary format."""
    fields = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(data).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _message(reply):
    content = [{"type": "thinking", "thinking": "Hm.", "signature": reply.signature}] if reply.signature else []
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)}
        for id, name, arguments in reply.calls
    ]
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    usual = "tool_use" if reply.calls else "end_turn"
    return {
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": {"cut": "max_tokens", "refused": "refusal"}.get(reply.ending, usual),
        "stop_details": {"type": "refusal", "category": "cyber"} if reply.ending == "refused" else None,
        "usage": dict(zip(names, reply.usage or (0, 0, 0, 0), strict=True)),
    }


def _message_events(whole):
    def event(name, **fields):
        return name, {"type": name, **fields}

    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield event("message_start", message=whole | opening)
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
        else:
            halves = _halves(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in halves]
        yield event("content_block_start", index=index, content_block=block | empty)
        yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": whole["stop_reason"], "stop_details": whole.get("stop_details")}
    yield event("message_delta", delta=ending, usage={"output_tokens": whole["usage"]["output_tokens"]})
    yield event("message_stop")


def _chat(reply):
    signed = {"extra_content": {"google": {"thought_signature": reply.signature}}} if reply.signature else {}
    uses = [
        {"type": "function", "id": id, "function": {"name": name, "arguments": arguments}, **signed}
        for id, name, arguments in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text or None} | ({"tool_calls": uses} if uses else {})
    endings = {"cut": "length", "refused": "content_filter", "done": "tool_calls" if uses else "stop"}
    ending = endings.get(reply.ending, reply.ending)
    fresh, output, read, written = reply.usage or (0, 0, 0, 0)
    usage = {
        "prompt_tokens": fresh + read + written,
        "completion_tokens": output - reply.unlisted,
        "total_tokens": fresh + read + written + output,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "completion_tokens_details": {"audio_tokens": 0},
    }
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": reply.usage and usage,
    }


def _chat_events(whole):
    (choice,) = whole["choices"]
    head = {"id": whole["id"], "model": whole["model"], "created": 1, "object": "chat.completion.chunk"}
    # Gemini repeats the totals in every chunk.
    usage = {"usage": whole.get("usage")} if "gemini" in whole["model"] else {}

    def chunk(delta, ending=None):
        return "", head | usage | {"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}

    yield chunk({"role": "assistant"})
    yield from (chunk({"content": half}) for half in _halves(choice["message"]["content"] or ""))
    for index, use in enumerate(choice["message"].get("tool_calls", ())):
        yield chunk({"tool_calls": [use | {"index": index, "function": use["function"] | {"arguments": ""}}]})
        for half in _halves(use["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    yield chunk({}, choice["finish_reason"])
    if "usage" in whole:
        yield "", head | {"choices": [], "usage": whole["usage"]}
    yield "", "[DONE]"


def _response(reply):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": reply.signature}
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    words = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
    uses = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}
        for id, name, arguments in reply.calls
    ]
    fresh, output, read, _ = reply.usage or (0, 0, 0, 0)
    reason = {"cut": "max_output_tokens", "refused": "content_filter"}.get(reply.ending)
    usage = {
        "input_tokens": fresh + read,
        "output_tokens": output,
        "total_tokens": fresh + read + output,
        "input_tokens_details": {"cached_tokens": read},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "object": "response",
        "created_at": 1,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": ([thought] if reply.signature else []) + ([words] if reply.text else []) + uses,
        "usage": reply.usage and usage,
    }


def _response_events(whole):
    def steps():
        opening = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        yield "created", {"response": whole | opening}
        for index, item in enumerate(whole["output"]):
            where = {"output_index": index, "item_id": item["id"]}
            empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
            yield "output_item.added", {"output_index": index, "item": item | empty}
            for part in item.get("content", ()):
                for half in _halves(part["text"]):
                    yield "output_text.delta", where | {"content_index": 0, "delta": half, "logprobs": []}
            for half in _halves(item.get("arguments", "")):
                yield "function_call_arguments.delta", where | {"delta": half}
            yield "output_item.done", {"output_index": index, "item": item}
        yield whole["status"], {"response": whole}

    for number, (name, fields) in enumerate(steps()):
        yield f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **fields}
