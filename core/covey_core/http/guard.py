"""All outbound HTTP goes through this guard: public addresses only, pinned, and capped in bytes and time."""

import base64
import ipaddress
import socket
import ssl
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import httpcore
import httpx

from covey_core.context import Fetched
from covey_core.errors import ToolError
from covey_core.settings import Settings, get_settings
from covey_core.threads import TimedOut, run_detached

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Resolver = Callable[[str], Sequence[str]]

MAX_REDIRECTS = 5
_REDIRECTS = {301, 302, 303, 307, 308}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def resolve_name(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class Guard:
    """Proxy variables are ignored: a proxy would look the name up again, out of the guard's sight."""

    def __init__(
        self, settings: Settings, resolver: Resolver = resolve_name, transport: httpcore.NetworkBackend | None = None
    ) -> None:
        self.settings = settings
        self._resolver = resolver
        self._transport = transport or httpcore.SyncBackend()
        self._names: set[str] = set()
        self._networks = []
        for entry in settings.allowed_hosts:
            try:
                self._networks.append(ipaddress.ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                self._names.add(entry.lower().rstrip("."))
        contact = f" ({settings.contact})" if settings.contact else ""
        self._user_agent = f"covey/{version('covey')}{contact}"

    def check(self, url: str, *, trusted: bool = False, timeout: float = 5) -> None:
        """Raise the `ToolError` with which a request would be refused now. The request checks again."""
        self._addresses(_parse(url), trusted, time.monotonic() + timeout)

    def request(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        timeout: float = 10,
        max_bytes: int = 5_000_000,
        trusted: bool = False,
    ) -> Fetched:
        """A response of any status. `timeout` covers everything, and `max_bytes` counts decoded bytes.

        Only GET and HEAD follow redirects. `params` may hold a key, so they are left out of the answer's `url`.
        """
        method, deadline = method.upper(), time.monotonic() + timeout
        target = _parse(url).copy_merge_params(params) if params else _parse(url)
        for _ in range(MAX_REDIRECTS + 1):
            addresses = self._addresses(target, trusted, deadline)
            route = _Pinned(self._transport, addresses, deadline)
            status, answered, content = self._send(route, method, target, headers or {}, body, max_bytes)
            if not (method in ("GET", "HEAD") and status in _REDIRECTS and "location" in answered):
                for name in params or ():
                    target = target.copy_remove_param(name)
                return Fetched(str(target.copy_with(userinfo=b"")), status, answered, content)
            following = _parse(answered["location"], base=target)
            if (following.scheme, following.netloc) != (target.scheme, target.netloc):
                headers = None  # They may hold a key that was meant for the first host.
            target, trusted = following, False
        raise ToolError(f"{target.host} redirected more than {MAX_REDIRECTS} times.", code="too_many_redirects")

    def _addresses(self, url: httpx.URL, trusted: bool, deadline: float) -> list[Address]:
        """The host's addresses, if every one of them may be called."""
        host = url.raw_host.decode().rstrip(".")
        if host in self._names or url.host in self._names:
            return self._resolve(host, deadline)
        if self.settings.offline:
            addresses = self._resolve_offline(host, trusted, deadline)
        else:
            addresses = self._resolve(host, deadline)
        for address in addresses:
            if any(_unwrapped(address) in network for network in self._networks):
                continue
            if _is_public(address) and self.settings.offline:
                raise _offline(host)
            if not _is_public(address) and not trusted:
                message = f"{host} is not a public address. An operator can allow it in COVEY_ALLOWED_HOSTS."
                raise ToolError(message, code="blocked_address")
        return addresses

    def _resolve_offline(self, host: str, trusted: bool, deadline: float) -> list[Address]:
        """Even a look-up would tell the outside what was asked for, so only an operator's own names are looked up."""
        if _as_address(host) is None and not trusted and host != "localhost":
            raise _offline(host)
        try:
            return self._resolve(host, deadline)
        except ToolError:
            raise _offline(host) from None

    def _resolve(self, host: str, deadline: float) -> list[Address]:
        if address := _as_address(host):
            return [address]
        try:
            # The system's resolver takes no timeout.
            found = run_detached(partial(self._resolver, host), deadline - time.monotonic())
            addresses = [ipaddress.ip_address(each) for each in dict.fromkeys(found)]
        except TimedOut:
            raise ToolError(f"Looking up {host} took too long.", code="timeout") from None
        except (OSError, ValueError):
            addresses = []
        if not addresses:
            raise ToolError(f"The name {host} cannot be resolved.", code="unreachable")
        return addresses

    def _send(
        self,
        route: httpcore.NetworkBackend,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        body: bytes | None,
        max_bytes: int,
    ) -> tuple[int, dict[str, str], bytes]:
        sent = {"user-agent": self._user_agent, "accept": "*/*"}
        if url.userinfo:
            sent["authorization"] = "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        sent |= {name.lower(): value for name, value in headers.items()}
        sent |= {"host": url.netloc.decode(), "accept-encoding": "gzip"}
        encoded = [(name.encode(), value.encode()) for name, value in sent.items()]
        target = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        tls = _tls() if url.scheme == "https" else None
        # The libraries' own messages are dropped, since they can quote the URL or a header.
        try:
            with (
                httpcore.ConnectionPool(ssl_context=tls, network_backend=route) as pool,
                pool.stream(method, target, headers=encoded, content=body) as response,
            ):
                answered = dict(httpx.Headers(response.headers).items())
                if response.status in _REDIRECTS or method == "HEAD":
                    return response.status, answered, b""
                return response.status, answered, _read(response.iter_stream(), answered, max_bytes, url.host)
        except httpcore.TimeoutException:
            raise ToolError(f"{url.host} did not answer in time.", code="timeout") from None
        except (httpcore.NetworkError, httpcore.ProtocolError, zlib.error) as error:
            cause = "its certificate is not valid" if "CERTIFICATE" in str(error) else type(error).__name__
            raise ToolError(f"{url.host} cannot be reached ({cause}).", code="unreachable") from None


def _parse(url: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        parsed = base.join(url) if base else httpx.URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host and 0 <= (parsed.port or 0) <= 65535:
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise ToolError("Only well-formed http:// and https:// addresses can be opened.", code="bad_url")


def _offline(host: str) -> ToolError:
    message = f"Covey is offline (COVEY_OFFLINE), so it does not call {host}. COVEY_ALLOWED_HOSTS can allow it."
    return ToolError(message, code="offline")


def _as_address(host: str) -> Address | None:
    """None if the host is a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    address = _unwrapped(address)
    site_local = isinstance(address, ipaddress.IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)


def _read(chunks: Iterable[bytes], headers: Mapping[str, str], max_bytes: int, host: str) -> bytes:
    encoding = headers.get("content-encoding", "").lower()
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if encoding in ("gzip", "x-gzip", "deflate") else None
    if encoding in ("br", "zstd"):
        raise ToolError(f"{host} answered in an encoding that was not asked for.", code="unreachable")
    content, received = bytearray(), 0
    for chunk in chunks:
        received += len(chunk)
        content += inflater.decompress(chunk, max_bytes + 1 - len(content)) if inflater else chunk
        if max(received, len(content)) > max_bytes:
            raise ToolError(f"The answer from {host} is larger than {max_bytes:,} bytes.", code="too_large")
    return bytes(content)


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise httpcore.TimeoutException
    return seconds


class _Pinned(httpcore.NetworkBackend):
    """Connects to the addresses that were checked, whatever the name resolves to by now. TLS still sees the name."""

    def __init__(self, transport: httpcore.NetworkBackend, addresses: list[Address], deadline: float) -> None:
        self._transport, self._addresses, self._deadline = transport, addresses, deadline

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        def connect(address: Address, share: float) -> httpcore.NetworkStream:
            stream = self._transport.connect_tcp(str(address), port, timeout=_left(self._deadline) * share)
            return _Timed(stream, self._deadline)

        for address in self._addresses[:-1]:
            try:
                return connect(address, 0.5)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return connect(self._addresses[-1], 1)


class _Timed(httpcore.NetworkStream):
    """Gives each read only what is left of the whole time, so that a server cannot hold on by dripping bytes."""

    def __init__(self, stream: httpcore.NetworkStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _left(self._deadline))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, _left(self._deadline))

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        return _Timed(self._stream.start_tls(ssl_context, server_hostname, _left(self._deadline)), self._deadline)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


_guard: Guard | None = None


def get_guard() -> Guard:
    """The guard for this process's settings."""
    global _guard
    if _guard is None or _guard.settings is not get_settings():
        _guard = Guard(get_settings())
    return _guard
