"""Chat Completions at a fraction of the SDK's CPU: ChatOpenAI writes and reads the bodies, urllib3 carries them.

This leans on two private methods of ChatOpenAI. `open_fast_path` tries them first, and if they have changed, calls go
the stock way. tests/models/test_fast_path.py holds both ways to the same requests and replies.
"""

import json
import logging
import os
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi
import urllib3
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langsmith.utils import tracing_is_enabled

from covey_agents.models.completions import Assembly, mend, read_events
from covey_agents.models.conversation import WRITTEN_CALLS
from covey_agents.models.failures import Refusal, time_left
from covey_agents.models.providers import Target

log = logging.getLogger(__name__)

_KEPT_CONNECTIONS = 2000
_CONNECT_SECONDS = 10
_MAX_REPLY_BYTES = 64_000_000


class FastPath:
    def __init__(self, chat: Any, target: Target, proxy: str | None) -> None:
        self._chat = chat
        url = target.url.rstrip("/") + "/chat/completions"
        self._pool = _open_pool(url, proxy)
        self._path = url if proxy and url.startswith("http:") else urlsplit(url).path
        self._headers = {"Content-Type": "application/json", "User-Agent": "covey"}
        self._headers["Authorization"] = f"Bearer {target.key or 'none'}"
        if target.provider == "openai":
            # The organisation, the project and custom headers, as the SDK read them from its variables.
            stock = chat.root_client.default_headers.items()
            self._headers |= {name: v for name, v in stock if isinstance(v, str) and not name.startswith("X-Stainless")}

    def exchange(
        self,
        messages: list[BaseMessage],
        tools: list[dict[str, Any]],
        options: dict[str, Any],
        stream: bool,
        deadline: float,
    ) -> Iterator[str | AIMessage]:
        left = time_left(deadline)
        response = self._pool.urlopen(
            "POST",
            self._path,
            body=json.dumps(self.write(messages, tools, options, stream), separators=(",", ":")).encode(),
            headers=self._headers,
            timeout=urllib3.Timeout(total=left, connect=min(left, _CONNECT_SECONDS)),
            retries=False,
            redirect=False,
            assert_same_host=False,
            preload_content=False,
        )
        try:
            blocks = _blocks(response, deadline)
            if response.status == 200 and "event-stream" in response.headers.get("content-type", ""):
                assembly = Assembly()
                for event in read_events(blocks):
                    if text := assembly.add(event):
                        yield text
                body = assembly.completion()
            else:
                body = _completion(response, b"".join(blocks))
        except BaseException:
            # What is left unread would be taken for the next call's answer.
            response.close()
            raise
        finally:
            response.release_conn()
        yield self.read(body)

    def write(
        self, messages: list[BaseMessage], tools: list[dict[str, Any]], options: dict[str, Any], stream: bool
    ) -> dict[str, Any]:
        payload: dict[str, Any] = self._chat._get_request_payload(messages, **options, stream=stream)
        payload.update(payload.pop("extra_body", {}))
        if tools:
            payload["tools"] = tools
        return payload

    def read(self, body: dict[str, Any]) -> AIMessage:
        calls = mend(body)
        generation = self._chat._create_chat_result(body).generations[0]
        message: AIMessage = generation.message
        message.response_metadata = {**generation.generation_info, WRITTEN_CALLS: calls}
        return message


def open_fast_path(chat: Any, target: Target) -> FastPath | None:
    """None where only the stock way will do: LangSmith tracing, a SOCKS proxy, a password or query in the URL."""
    parts = urlsplit(target.url)
    proxies = {} if proxy_bypass(parts.netloc) else getproxies()
    proxy = chat.openai_proxy or proxies.get(parts.scheme) or proxies.get("all")
    if tracing_is_enabled() or parts.username or parts.query or (proxy or "").startswith("socks"):
        return None
    try:
        path = FastPath(chat, target, proxy)
        written = path.write([HumanMessage("ping")], [], {}, False)["messages"]
        read = path.read({"choices": [{"message": {"content": "pong"}, "finish_reason": "stop"}]})
        if written == [{"role": "user", "content": "ping"}] and read.content == "pong":
            return path
    except (AttributeError, TypeError, LookupError):
        pass
    log.warning("This version of langchain-openai is called the stock way, which takes more CPU.")
    return None


def _open_pool(url: str, proxy: str | None) -> urllib3.HTTPConnectionPool:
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


def _blocks(response: urllib3.BaseHTTPResponse, deadline: float) -> Iterator[bytes]:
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


def _completion(response: urllib3.BaseHTTPResponse, content: bytes) -> dict[str, Any]:
    text = content.decode("utf-8-sig", "replace")
    try:
        body = json.loads(text, strict=False)
    except ValueError:
        body = text
    if response.status != 200 or not isinstance(body, dict) or body.get("error"):
        raise Refusal(response.status, body, response.headers)
    return body
