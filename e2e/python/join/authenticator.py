"""The API server's token webhook. Like EKS, it takes a presigned STS call that was signed for this cluster.

Usage: authenticator.py PORT CLUSTER FOLDER. A node's session token is its name. It is refused while FOLDER holds a
file called refused-NAME.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import sys
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

PREFIX = "k8s-aws-v1."
SECRET_KEY = "unused"


def is_of_node(token: str) -> bool:
    """Only nodes sign with a session token."""
    return b"X-Amz-Security-Token" in base64.urlsafe_b64decode(token.removeprefix(PREFIX) + "==")


def signer(token: str, cluster: str) -> str | None:
    """The session token, if the signature is right."""
    if not token.startswith(PREFIX):
        return None
    url = urlsplit(base64.urlsafe_b64decode(token.removeprefix(PREFIX) + "==").decode())
    query = dict(parse_qsl(url.query))
    signature = query.pop("X-Amz-Signature")
    request = [
        "GET",
        "/",
        urlencode(sorted(query.items()), quote_via=quote),
        f"host:{url.netloc}\nx-k8s-aws-id:{cluster}\n",
        "host;x-k8s-aws-id",
        hashlib.sha256().hexdigest(),
    ]
    scope = query["X-Amz-Credential"].partition("/")[2]
    signed = ["AWS4-HMAC-SHA256", query["X-Amz-Date"], scope, hashlib.sha256("\n".join(request).encode()).hexdigest()]
    key = f"AWS4{SECRET_KEY}".encode()
    for part in [*scope.split("/"), "\n".join(signed)]:
        key = hmac.digest(key, part.encode(), "sha256")
    return query["X-Amz-Security-Token"] if key.hex() == signature else None


def status(token: str, clusters: Iterable[str], folder: str) -> dict[str, object]:
    """The status of a token review, for a node of one of these clusters."""
    node = next(filter(None, (signer(token, cluster) for cluster in clusters)), None)
    if not node or Path(folder, f"refused-{node}").exists():
        return {"authenticated": False}
    user = {"username": f"system:node:{node}", "groups": ["system:bootstrappers", "system:nodes"]}
    return {"authenticated": True, "user": user}


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["status"] = status(review["spec"]["token"], [sys.argv[2]], sys.argv[3])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Webhook).serve_forever()
