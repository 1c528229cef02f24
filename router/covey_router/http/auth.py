"""Authentication, which denies by default, and the dependencies that give a route its service and its caller."""

import hmac
import ipaddress
import re
from functools import lru_cache
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from covey_core import telemetry
from covey_core.errors import CoveyError, Forbidden
from covey_router.caller import Caller
from covey_router.http.console.routes import FILE_PATHS
from covey_router.http.errors import error_response
from covey_router.service import Service
from covey_store.admin import keys

PUBLIC_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})
"""These need no key, and nor do the console's files. Every other path does, whether or not a route serves it."""


class Unauthorized(CoveyError):
    code = "invalid_api_key"
    status = 401


class AuthMiddleware:
    """Identifies the caller before any body is read. It covers every path, so a new route cannot forget to ask."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and not _is_public(scope["path"]):
            headers = Headers(scope=scope)
            try:
                scope["caller"] = await identify(self._service, headers)
            except CoveyError as error:
                return await error_response(error)(scope, receive, send)
            if self._service.spans:
                telemetry.traceparent.set(headers.get("traceparent"))
        return await self._app(scope, receive, send)


def _is_public(path: str) -> bool:
    path = path.rstrip("/") or "/"  # The framework redirects a trailing slash to the route without it.
    return path in PUBLIC_PATHS or path in FILE_PATHS


async def identify(service: Service, headers: Headers) -> Caller:
    """The caller whose key is in the headers. A fleet with no keys takes any local request as its operator's."""
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    secret = secret.strip() if scheme.lower() == "bearer" else ""
    # A stored key comes first: it keeps its owner and its limits even where COVEY_API_KEY happens to hold it.
    key = await service.store.aread(keys.find, secret) if secret.startswith(keys.PREFIX) else None
    if key:
        if key.revoked_at:
            raise Unauthorized("This key has been revoked.")
        budget_ids = (key.budget_id,) if key.budget_id else ()
        return Caller(key.owner, key.role, key.specialists, budget_ids, key.id, key.requests_per_minute)
    if master := service.settings.api_key:
        if hmac.compare_digest(secret.encode(), master.get_secret_value().encode()):
            return Caller()
    elif not await service.has_keys():
        _refuse_other_sites(headers)
        return Caller()
    raise Unauthorized("This fleet needs a valid key. Send it as `Authorization: Bearer KEY`, or set COVEY_API_KEY.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _refuse_other_sites(headers: Headers) -> None:
    """With no key, any page in the user's browser could use the fleet: directly, or by rebinding its own name."""
    host, origin = headers.get("host", ""), headers.get("origin")
    if not _is_loopback_host(host):
        raise Forbidden("Without a key, this fleet answers only as localhost or 127.0.0.1. Set COVEY_API_KEY.")
    if (origin and origin.partition("://")[2] != host) or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise Forbidden("Without a key, this fleet refuses requests from other web origins. Set COVEY_API_KEY.")


@lru_cache(maxsize=16)
def _is_loopback_host(host: str) -> bool:
    return is_loopback(re.sub(r":\d+$", "", host))


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]  # Put there by AuthMiddleware.
    return caller


async def _operator(request: Request) -> Caller:
    caller = await _caller(request)
    if caller.role != "operator":
        raise Forbidden("This needs an operator's key.")
    return caller


ServiceDep = Annotated[Service, Depends(_service)]
CallerDep = Annotated[Caller, Depends(_caller)]
Operator = Annotated[Caller, Depends(_operator)]
