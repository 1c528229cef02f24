"""A Redis stand-in for machines without one: fakeredis's commands behind a TCP server fit to be a broker.

fakeredis's own TCP server polls while idle, ignores passwords, hands a message to a dead client's blocked pop, cuts
large replies short, delays pipelines and drops connections that arrive together. This one does none of that. It leans
on fakeredis's private parts, which is why that package is pinned and no other module imports it.

Usage: `python -m covey.fleet.fakeredis_broker PORT`, with the password on standard input.
"""

import hmac
import selectors
import socket
import socketserver
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import redis
from fakeredis import FakeServer
from fakeredis._clients._tcp_server import encode_reply
from fakeredis._helpers import SimpleError
from fakeredis._socket import FakeSocket

# It opens no descriptor of its own, and unlike select() takes any descriptor number.
Selector = selectors.PollSelector


class Session(FakeSocket):
    """One client's connection, served by one thread."""

    def __init__(self, server: "BrokerServer", client: socket.socket) -> None:
        super().__init__(server.data, db=0, client_class=redis.Redis)
        self._password = server.password
        self._authenticated = False
        self._client = client
        self._replies: deque[bytes] = deque()
        # A publisher's thread queues messages for this client too, and wakes this thread through the pair.
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)

    def serve(self) -> None:
        # Without this, a reply in two writes waits for the client's delayed acknowledgement.
        self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._wake_reader, self._wake_writer, Selector() as selector:
            selector.register(self._client, selectors.EVENT_READ)
            selector.register(self._wake_reader, selectors.EVENT_READ)
            while True:
                for key, _ in selector.select():
                    if key.fileobj is self._wake_reader:
                        self._wake_reader.recv(4096)
                    elif request := self._client.recv(1 << 20):
                        self.sendall(request)
                    else:
                        return
                self._send_replies()

    def _send_replies(self) -> None:
        replies = []
        while self._replies:
            replies.append(self._replies.popleft())
        if replies:
            self._client.sendall(b"".join(replies))

    def put_response(self, msg: Any) -> None:
        self._replies.append(encode_reply(msg, self._client_info.protocol_version))
        with suppress(OSError):  # A wake-up is already pending, or the client has gone.
            self._wake_writer.send(b"!")

    def _decode_error(self, error: SimpleError) -> Any:
        # As it stands, an error keeps the prefix by which clients know it, such as NOSCRIPT.
        return error

    def _process_command(self, fields: list[bytes]) -> None:
        words = [field.upper() for field in fields[:3]]
        if words[:1] == [b"AUTH"] and len(fields) > 1:
            if self._admit(fields[-1]):
                self.put_response(b"OK")
        elif words[:1] == [b"HELLO"] and words[2:] == [b"AUTH"] and len(fields) > 4:
            if self._admit(fields[4]):
                super()._process_command(fields[:2] + fields[5:])
        elif self._authenticated:
            super()._process_command(fields)
        else:
            self.put_response(SimpleError("NOAUTH Authentication required."))

    def _admit(self, password: bytes) -> bool:
        self._authenticated = hmac.compare_digest(password, self._password)
        if not self._authenticated:
            self.put_response(SimpleError("WRONGPASS invalid username-password pair or user is disabled."))
        return self._authenticated

    def _blocking(
        self, timeout: float | None, func: Callable[[bool], Any], shape: Callable[[Any], Any] | None = None
    ) -> Any:
        def attempt(first: bool) -> Any:
            if not first and self._client_has_gone():
                raise ConnectionResetError
            return func(first)

        return super()._blocking(timeout, attempt, shape)

    def _client_has_gone(self) -> bool:
        try:
            return not self._client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False


class BrokerServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port: int, password: bytes) -> None:
        self.password = password
        self.data = FakeServer()
        super().__init__(("127.0.0.1", port), socketserver.BaseRequestHandler)

    def finish_request(self, request: Any, client_address: Any) -> None:
        session = Session(self, request)
        try:
            # A client that hangs up, or does not speak Redis's protocol, loses its connection and nothing else.
            with suppress(ConnectionError, SimpleError, ValueError):
                session.serve()
        finally:
            session.close()


if __name__ == "__main__":
    BrokerServer(int(sys.argv[1]), sys.stdin.buffer.read().strip()).serve_forever(poll_interval=3600)
