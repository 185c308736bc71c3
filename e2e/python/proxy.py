"""A corporate proxy that opens TLS with a private CA, and sends everything to one port on loopback.

Usage: proxy.py PORT TARGET_PORT PEM_WITH_KEY. Prints each CONNECT line.
"""

from __future__ import annotations

import select
import socket
import socketserver
import ssl
import sys


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        request = self.rfile.readline()
        if not request.startswith(b"CONNECT "):
            return
        print(request.decode().strip(), flush=True)
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[3])
        with (
            context.wrap_socket(self.connection, server_side=True) as client,
            socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as server,
        ):
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(1 << 16)
                if not data:
                    return
                (server if source is client else client).sendall(data)


if __name__ == "__main__":
    socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Tunnel).serve_forever()
