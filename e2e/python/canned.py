"""Answers each GET from a table, over TLS. Usage: canned.py PORT FOLDER ANSWERS.

FOLDER has tls.crt and tls.key. ANSWERS is a file of JSON that maps paths to what they give.
"""

from __future__ import annotations

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Canned(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        answer = json.loads(Path(sys.argv[3]).read_text()).get(self.path)
        body = json.dumps(answer).encode()
        self.send_response(404 if answer is None else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Path(sys.argv[2], "tls.crt"), Path(sys.argv[2], "tls.key"))
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Canned)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
