"""An OpenAI-compatible server on loopback, whose replies and faults a test decides.

with serving(lambda asked: "Toy Story (1995)") as server:
    ...  # give server.url as the endpoint; server.asked lists what it was sent
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic


@dataclass
class Asked:
    path: str
    body: dict
    headers: dict
    time: float
    earlier: int
    """How often the same body came before."""

    @property
    def text(self):
        """The prompt, or the last message."""
        return self.body["messages"][-1]["content"] if self.is_chat else self.body["prompt"]

    @property
    def is_chat(self):
        return "messages" in self.body


@dataclass
class Said:
    """A reply with more to it than a text."""

    text: str | None = ""
    finish_reason: str = "stop"
    refusal: str | None = None
    top: dict | None = None
    """The log-probabilities of the likeliest first tokens."""
    delay: float = 0


@dataclass
class Status:
    """Any other answer. A body that is no text is sent as JSON."""

    code: int
    body: object = field(default_factory=lambda: {"error": {"message": "Something went wrong."}})
    headers: dict = field(default_factory=dict)


HANG_UP = object()


@contextmanager
def serving(answer, models=("mock",)):
    """`answer(asked)` gives a text, `Said`, `Status` or `HANG_UP`."""
    with _Server(answer, models) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, answer, models):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.models, self.fingerprint = answer, models, "fp_1"
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.asked, self.listings, self.counts = [], 0, {}
        self.lock, self.closing = threading.Lock(), threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.listings += 1
        listed = {"object": "list", "data": [{"id": name} for name in self.server.models]}
        self._send(Status(200, listed) if self.path == "/v1/models" else Status(404))

    def do_POST(self):
        raw, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            asked = Asked(
                self.path, json.loads(raw), headers, monotonic(), server.counts.get(raw, 0)
            )
            server.counts[raw] = asked.earlier + 1
            server.asked.append(asked)
        is_known = self.path in ("/v1/chat/completions", "/v1/completions")
        answer = server.answer(asked) if is_known else Status(404)
        if isinstance(answer, str):
            answer = Said(answer)
        if isinstance(answer, Said):
            server.closing.wait(answer.delay)
            answer = Status(200, self._completion(asked, answer))
        if answer is not HANG_UP:
            self._send(answer)

    def _completion(self, asked, said):
        choice = {"index": 0, "finish_reason": said.finish_reason}
        if asked.is_chat:
            choice["message"] = {"role": "assistant", "content": said.text, "refusal": said.refusal}
            top = [{"token": token, "logprob": value} for token, value in (said.top or {}).items()]
            logprobs = {"content": [{"token": said.text, "top_logprobs": top}]}
        else:
            choice["text"], logprobs = said.text, {"top_logprobs": [said.top]}
        return {
            "model": f"{asked.body['model']}-2025",
            "system_fingerprint": self.server.fingerprint,
            "choices": [choice | {"logprobs": logprobs if said.top else None}],
            "usage": {
                "prompt_tokens": len(asked.text.split()),
                "completion_tokens": len((said.text or "").split()),
            },
        }

    def _send(self, status):
        is_text = isinstance(status.body, str)
        body = (status.body if is_text else json.dumps(status.body)).encode()
        kind = "text/html" if is_text else "application/json"
        # A client that timed out has left.
        with suppress(ConnectionError):
            self.send_response(status.code)
            for name, value in {"Content-Type": kind, **status.headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
