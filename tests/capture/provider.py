"""A scripted provider: it calls the `weather` tool if offered one, and answers in words once it has the result."""

import base64
import gzip
import json
import struct
import threading
import uuid
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = "It is sunny in Oslo today."
TOOL_ARGUMENTS = {"city": "Oslo"}
_TOOL_RESULTS = (b'"tool_result"', b'"tool_call_id"', b'"function_call_output"', b'"toolResult"', b'"functionResponse"')


def answer(path, content):
    """The content type and the chunks of the response."""
    body = json.loads(content)
    offers_tool = "weather" in json.dumps([body.get("tools"), body.get("toolConfig")])
    # A new id each time, as a real provider gives.
    call_id = uuid.uuid4().hex if offers_tool and not any(mark in content for mark in _TOOL_RESULTS) else None
    if path.endswith("/invoke-with-response-stream"):
        payloads = [base64.b64encode(json.dumps(event).encode()).decode() for event in _message_events()]
        return "application/vnd.amazon.eventstream", [aws_frame("chunk", {"bytes": text}) for text in payloads]
    if path.endswith("/converse-stream"):
        delta = {"contentBlockIndex": 0, "delta": {"text": REPLY}}
        frames = [aws_frame("contentBlockDelta", delta), aws_frame("messageStop", {"stopReason": "end_turn"})]
        return "application/vnd.amazon.eventstream", frames
    whole, events = _message, _message_events
    if path.endswith("/chat/completions"):
        whole, events = _completion, _completion_events
    elif path.endswith("/responses"):
        whole, events = _response, _response_events
    elif path.endswith("/converse"):
        whole = _converse
    elif path.endswith(":generateContent"):
        whole = _gemini
    elif path.endswith("/embeddings"):
        return "application/json", [b'{"data": [{"embedding": [0.5]}]}']
    if body.get("stream"):
        return "text/event-stream", [_server_sent(event) for event in events()]
    document = json.dumps(whole(call_id))
    if b'"json_schema"' in content:
        document = document.replace(json.dumps(REPLY), json.dumps(json.dumps({"summary": REPLY})))
    return "application/json", [document.encode()]


def _server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def aws_frame(event_type, payload):
    fields = {":event-type": event_type, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    content = json.dumps(payload).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(content), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + content
    return frame + struct.pack(">I", zlib.crc32(frame))


def _message(call_id):
    call = {"type": "tool_use", "id": f"toolu_{call_id}", "name": "weather", "input": TOOL_ARGUMENTS}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-6",
        "content": [call if call_id else {"type": "text", "text": REPLY}],
        "stop_reason": "tool_use" if call_id else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }


def _message_events():
    return [
        {"type": "message_start", "message": {**_message(None), "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": REPLY}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def _completion(call_id):
    function = {"name": "weather", "arguments": json.dumps(TOOL_ARGUMENTS)}
    calls = {"content": None, "tool_calls": [{"id": f"call_{call_id}", "type": "function", "function": function}]}
    message = {"role": "assistant", **(calls if call_id else {"content": REPLY})}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "gpt-5",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if call_id else "stop"}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }


def _completion_events():
    choice = {"index": 0, "delta": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
    return [{**_completion(None), "object": "chat.completion.chunk", "choices": [choice]}]


def _response(call_id):
    call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": f"call_{call_id}", "name": "weather"}
    text = {"type": "output_text", "text": REPLY, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    item = {**call, "arguments": json.dumps(TOOL_ARGUMENTS)} if call_id else message
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": 1,
        "model": "gpt-5",
        "status": "completed",
        "output": [{**item, "status": "completed"}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 10,
            "output_tokens": 5,
            "total_tokens": 15,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def _response_events():
    response = _response(None)
    return [
        {"type": "response.created", "sequence_number": 0, "response": {**response, "output": []}},
        {"type": "response.completed", "sequence_number": 1, "response": response},
    ]


def _converse(call_id):
    call = {"toolUse": {"toolUseId": f"tooluse_{call_id}", "name": "weather", "input": TOOL_ARGUMENTS}}
    return {
        "output": {"message": {"role": "assistant", "content": [call if call_id else {"text": REPLY}]}},
        "stopReason": "tool_use" if call_id else "end_turn",
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
        "metrics": {"latencyMs": 1},
    }


def _gemini(call_id):
    part = {"functionCall": {"name": "weather", "args": TOOL_ARGUMENTS}} if call_id else {"text": REPLY}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }


class Server(ThreadingHTTPServer):
    """Serves `answer` on loopback, and keeps the bodies that it received."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = []
        self.failures = []
        """Status codes to answer with first."""
        self.compress = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.002}, daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.bodies.append(body)
        if self.server.failures:
            self._send(self.server.failures.pop(0), {"retry-after-ms": "1", "location": self.path}, b"{}")
            return
        content_type, chunks = answer(self.path.partition("?")[0], body)
        if self.server.compress:
            self._send(200, {"content-type": content_type, "content-encoding": "gzip"}, gzip.compress(b"".join(chunks)))
        else:
            self._send(200, {"content-type": content_type}, b"".join(chunks))

    def _send(self, status, headers, content):
        self.send_response(status)
        for name, value in {**headers, "content-length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *details):
        pass
