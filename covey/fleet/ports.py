"""Choosing ports, and saying so when one is taken."""

import errno
import socket
import time

from covey_core.errors import SetupError

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def usable_port(host: str, port: int, flag: str, wait_seconds: float = 0) -> int:
    """`port` if it can be listened on within `wait_seconds`; for 0, a free one."""
    deadline = time.monotonic() + wait_seconds
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    while True:
        try:
            with socket.create_server((host, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise SetupError(
                    f"Cannot listen on {host} (COVEY_HOST or --host), port {port}: {error.strerror}."
                ) from None
            if time.monotonic() >= deadline:
                raise SetupError(
                    f"Port {port} is already in use. Choose another with {flag} N, or any free one with {flag} 0."
                ) from None
        time.sleep(0.1)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def http_url(host: str, port: int) -> str:
    """Where this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
