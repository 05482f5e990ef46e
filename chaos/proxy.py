"""A TCP proxy on loopback whose connections can be cut."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._clients = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Returns how many connections there were."""
        clients = list(self._clients)
        _shut(*clients)
        return len(clients)

    def close(self):
        _shut(self._listener, *self._clients)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            self._clients.add(client)
            replies = threading.Thread(target=_copy, args=[server, client], daemon=True)
            replies.start()
            _copy(client, server)
            replies.join()
            self._clients.remove(client)


def _copy(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**18):
            sink.sendall(data)
    _shut(source, sink)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
