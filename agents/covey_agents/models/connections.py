"""HTTP connections to a model's server, at a fraction of an SDK's CPU."""

import os
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi
import urllib3

from covey_agents.models.failures import time_left
from covey_agents.models.providers import Target

_KEPT_CONNECTIONS = 2000
_MAX_REPLY_BYTES = 64_000_000


def proxy_for(target: Target) -> str | None:
    """The proxy that the environment names for the target. Loopback has none: there it would be the proxy's own."""
    if target.is_loopback:
        return None
    parts = urlsplit(target.address)
    proxies = {} if proxy_bypass(parts.netloc) else getproxies()
    return os.environ.get("OPENAI_PROXY") or proxies.get(parts.scheme) or proxies.get("all")


def open_pool(url: str, proxy: str | None) -> urllib3.HTTPConnectionPool:
    options: dict[str, Any] = {"maxsize": _KEPT_CONNECTIONS}
    if url.startswith("https:") or (proxy or "").startswith("https:"):
        options["ssl_context"] = _trusted_authorities()
    if proxy is None:
        return urllib3.PoolManager(**options).connection_from_url(url)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=unquote(address.auth)) if address.auth else None
    return urllib3.ProxyManager(address.url, proxy_headers=headers, **options).connection_from_url(url)


def _trusted_authorities() -> ssl.SSLContext:
    file = os.environ.get("SSL_CERT_FILE") or os.environ.get("REQUESTS_CA_BUNDLE") or None
    folder = os.environ.get("SSL_CERT_DIR") or None
    context = ssl.create_default_context(cafile=file, capath=folder)
    if not (file or folder):
        # Some builds of Python, notably on macOS, come with no authorities.
        context.load_verify_locations(certifi.where())
    return context


def read_blocks(response: urllib3.BaseHTTPResponse, deadline: float) -> Iterator[bytes]:
    """The body as it arrives, until the deadline."""
    size = 0
    while not response.closed:
        left = time_left(deadline)
        if sock := getattr(response.connection, "sock", None):
            sock.settimeout(left)
        if not (block := response.read1(65_536, decode_content=True)):
            return
        if (size := size + len(block)) > _MAX_REPLY_BYTES:
            raise ValueError(f"the reply is longer than {_MAX_REPLY_BYTES:,} bytes")
        yield block
