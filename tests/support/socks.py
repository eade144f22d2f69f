"""A SOCKS5 proxy that reaches loopback alone."""

import select
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


@contextmanager
def socks_proxy():
    """Yield its address, and the set of ports that it has been asked for."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Relay) as server:
        server.daemon_threads, server.ports = True, set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"socks5://127.0.0.1:{server.server_address[1]}", server.ports
        finally:
            server.shutdown()


class _Relay(BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(257)
        client.sendall(b"\x05\x00")
        (port,) = struct.unpack(">H", client.recv(262)[-2:])
        self.server.ports.add(port)
        with socket.create_connection(("127.0.0.1", port)) as target, suppress(ConnectionError):
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            while True:
                for source in select.select([client, target], [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    (target if source is client else client).sendall(data)
