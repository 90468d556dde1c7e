"""A toy OpenAI-compatible backend that enforces a window and says what it was sent."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from middleout import Fitter, UnreadableRequestError, load_config

MODEL = "demo"
WINDOW = 2048
_COUNTER = Fitter(load_config())


def start_backend(port: int) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            request = json.loads(body)
            tokens = _COUNTER.count(json.dumps({**request, "model": "gpt-4o"}).encode())
        except (ValueError, TypeError, UnreadableRequestError) as error:
            self._refuse("invalid_request", f"Not a chat request: {error}")
            return
        if tokens > WINDOW:
            self._refuse(
                "context_length_exceeded",
                f"This model's maximum context length is {WINDOW} tokens. "
                f"However, your messages resulted in {tokens} tokens.",
            )
            return
        text = f"I read {len(request['messages'])} messages, {tokens} tokens in all."
        if request.get("stream"):
            with suppress(ConnectionError):  # the client may leave early
                self._stream(text)
        else:
            self._send(200, _completion("chat.completion", "message", text, "stop"))

    def _refuse(self, code: str, message: str) -> None:
        error = {"message": message, "type": "invalid_request_error", "code": code}
        self._send(400, {"error": error})

    def _send(self, status: int, answer: object) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(answer).encode() + b"\n")

    def _stream(self, text: str) -> None:
        self._begin(200, "text/event-stream")
        for word, finish in *((f"{word} ", None) for word in text.split()), ("", "stop"):
            chunk = _completion("chat.completion.chunk", "delta", word, finish)
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            time.sleep(0.05)
        self.wfile.write(b"data: [DONE]\n\n")

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """The demo prints its own story."""


def _completion(kind: str, holder: str, text: str, finish: str | None) -> dict[str, Any]:
    choice = {"index": 0, holder: {"role": "assistant", "content": text}, "finish_reason": finish}
    return {"id": "demo", "object": kind, "created": 0, "model": MODEL, "choices": [choice]}
