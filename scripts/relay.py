"""Stands between profdb and a local ClickHouse server, for the tests and the benchmark."""

import itertools
import select
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """Counts the requests, and the bytes in both directions. `on_insert` gets the number of each insert that the
    server has answered, and returns whether the client is to have the reply."""

    daemon_threads = True

    def __init__(
        self, port: int, on_insert: Callable[[int], bool] = lambda number: True, tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.port, self.on_insert, self.tls = port, on_insert, tls
        self.bytes, self.requests, self.inserts = 0, 0, itertools.count(1)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *failure: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as server:
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as client:
                self.forward(client, server)

    def forward(self, client: socket.socket, server: socket.socket) -> None:
        is_insert = False
        while True:
            source = select.select([client, server], [], [])[0][0]
            data = source.recv(1 << 16)
            self.bytes += len(data)
            self.requests += data.startswith(b"POST /")
            if not data or (source is server and is_insert and not self.on_insert(next(self.inserts))):
                return
            is_insert = source is client and (is_insert or b"query=INSERT" in data)
            (server if source is client else client).sendall(data)
