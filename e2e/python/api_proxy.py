"""Plain HTTP before an API server on loopback, with faults on request. Usage: api_proxy.py PORT TARGET_PORT CA_FILE.

POST /_fault/<name>/<count> arms one:
  throttle, conflict  answer that many writes with 429 or 409
  lose                carry out that many writes, and drop their replies
  freeze              carry out that many writes; drop the last one's reply, and all later writes
  expire              end every open watch with 410 Gone
  none                disarm
"""

from __future__ import annotations

import http.client
import json
import ssl
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TLS = ssl.create_default_context(cafile=sys.argv[3])
TLS.verify_flags &= ~ssl.VERIFY_X509_STRICT
lock = threading.Lock()
armed = {"fault": "none", "count": 0}
watches: set[Proxy] = set()


def status(code: int, reason: str) -> dict[str, object]:
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": reason,
    }


def fault_for_write() -> str:
    with lock:
        armed["count"] -= 1
        if armed["fault"] == "freeze":
            return "none" if armed["count"] > 0 else "lose" if armed["count"] == 0 else "drop"
        return armed["fault"] if armed["count"] >= 0 else "none"


class Proxy(BaseHTTPRequestHandler):
    def answer(self, code: int, body: bytes = b"") -> None:
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def steer(self) -> None:
        fault, count = self.path.split("/")[2:]
        with lock:
            armed.update(fault=fault, count=int(count))
            for watch in watches if fault == "expire" else []:
                with suppress(OSError):
                    watch.wfile.write(json.dumps({"type": "ERROR", "object": status(410, "Expired")}).encode() + b"\n")
        self.answer(200)

    def stream(self, response: http.client.HTTPResponse) -> None:
        with lock:
            watches.add(self)
        try:
            for line in response:
                with lock:
                    self.wfile.write(line)
        finally:
            with lock:
                watches.discard(self)

    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.startswith("/_fault/"):
            return self.steer()
        fault = "none" if self.command == "GET" or "/leases" in self.path else fault_for_write()
        if fault in ("throttle", "conflict"):
            refusal = status(429, "TooManyRequests") if fault == "throttle" else status(409, "Conflict")
            return self.answer(refusal["code"], json.dumps(refusal).encode())
        if fault == "drop":
            return None
        server = http.client.HTTPSConnection("127.0.0.1", int(sys.argv[2]), context=TLS)
        server.request(self.command, self.path, body, dict(self.headers))
        response = server.getresponse()
        if "watch=true" in self.path and response.status == 200:
            self.answer(200)
            self.stream(response)
        elif fault != "lose":
            self.answer(response.status, response.read())
        return server.close()

    do_GET = do_POST = do_PATCH = do_DELETE = forward

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_: object) -> None:
        """Either side may be killed at any time."""


if __name__ == "__main__":
    Server(("127.0.0.1", int(sys.argv[1])), Proxy).serve_forever()
