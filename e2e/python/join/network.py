"""All that one node can reach, in a new network namespace that has only loopback.

Usage: network.py API_SERVER_PORT MOTO_PORT BUSYBOX ADDRESS... It works in the current folder, and prints a line for
each request. The two ports are on the loopback of the namespace that it was started in. The addresses are the node's.

Every name resolves to loopback. EKS endpoints lead to the API server, other AWS names to moto, and the rest to the
registry. Port 3128 is a proxy that opens TLS with proxy-ca.crt, and port 8080 one that leaves it alone.
"""

from __future__ import annotations

import contextlib
import ctypes
import select
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from socketserver import BaseRequestHandler, StreamRequestHandler, ThreadingTCPServer, UDPServer

import registry
from authority import Authority
from metadata import Metadata

CLONE_NEWNET = 0x40000000
EKS_ADDRESS, OTHER_ADDRESS = "127.0.0.2", "127.0.0.3"
API_SERVER_PORT, MOTO_PORT = map(int, sys.argv[1:3])

public_ca, proxy_ca = Authority(Path("public-ca.crt")), Authority(Path("proxy-ca.crt"))
# A namespace belongs to a thread. This one stays outside, and makes the sockets that lead there.
outside = ThreadPoolExecutor(1)


def is_eks(host: str) -> bool:
    return host.lower().endswith(".eks.amazonaws.com")


def relay(client: socket.socket, port: int) -> None:
    with outside.submit(socket.socket).result() as server, contextlib.suppress(OSError):
        server.connect(("127.0.0.1", port))
        while True:
            source = select.select([client, server], [], [])[0][0]
            data = source.recv(1 << 16)
            if not data:
                return
            (server if source is client else client).sendall(data)


def serve_tls(request: BaseRequestHandler, authority: Authority) -> None:
    hosts: list[str] = []

    def choose_certificate(connection: ssl.SSLSocket, host: str, _: ssl.SSLContext) -> None:
        hosts.append(host)
        connection.context = authority.context(host)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = choose_certificate
    with contextlib.suppress(OSError), context.wrap_socket(request.request, server_side=True) as client:
        if hosts[0].endswith(".amazonaws.com"):
            print(f"aws {hosts[0]}\n", end="", flush=True)
            relay(client, MOTO_PORT)
        else:
            registry.Registry(client, request.client_address, request.server)


class Eks(BaseRequestHandler):
    def handle(self) -> None:
        relay(self.request, API_SERVER_PORT)


class Https(BaseRequestHandler):
    def handle(self) -> None:
        serve_tls(self, public_ca)


class Proxy(StreamRequestHandler):
    def handle(self) -> None:
        method, target, _ = self.rfile.readline().decode().split()
        print(f"proxy {method} {target}\n", end="", flush=True)
        while self.rfile.readline().strip():
            pass
        if method != "CONNECT":
            self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        if self.request.getsockname()[1] == 3128:
            serve_tls(self, proxy_ca)
        elif is_eks(target.partition(":")[0]):
            relay(self.request, API_SERVER_PORT)
        else:
            serve_tls(self, public_ca)


class Dns(BaseRequestHandler):
    def handle(self) -> None:
        query, server = self.request
        labels, end = [], 12
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode())
            end += 1 + length
        question, wants_ipv4 = query[12 : end + 5], query[end + 1 : end + 3] == b"\0\1"
        address = socket.inet_aton(EKS_ADDRESS if is_eks(".".join(labels)) else OTHER_ADDRESS)
        header = query[:2] + bytes.fromhex(f"8180 0001 {wants_ipv4:04x} 0000 0000")
        # The name in the question, type A, class IN, 60 seconds, four bytes.
        answer = bytes.fromhex("c00c 0001 0001 0000003c 0004") + address if wants_ipv4 else b""
        server.sendto(header + question + answer, self.client_address)


def main() -> None:
    registry.prepare(Path(sys.argv[3]))
    outside.submit(int).result()
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        sys.exit("no network namespace could be made")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for address in sys.argv[4:]:
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
    servers = [
        UDPServer(("127.0.0.1", 53), Dns),
        ThreadingTCPServer(("127.0.0.1", 1338), Metadata),
        ThreadingTCPServer((EKS_ADDRESS, 443), Eks),
        # The endpoint that CAPA's stand-in for EKS gives.
        ThreadingTCPServer(("127.0.0.1", API_SERVER_PORT), Eks),
        ThreadingTCPServer((OTHER_ADDRESS, 443), Https),
        ThreadingTCPServer((OTHER_ADDRESS, 3128), Proxy),
        ThreadingTCPServer((OTHER_ADDRESS, 8080), Proxy),
    ]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print("listening", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main()
