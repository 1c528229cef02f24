"""Who is asking, and what they may do."""

import hmac
import ipaddress
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import Headers

from covey_core.errors import CoveyError, Forbidden
from covey_core.tasks import LOCAL_OWNER
from covey_router.service import Service
from covey_store.admin import keys


@dataclass(frozen=True)
class Caller:
    owner: str = LOCAL_OWNER
    role: keys.Role = "operator"
    allowed: list[str] | None = None
    """The specialists that it may use; None is all."""
    budget_ids: tuple[str, ...] = ()
    key_id: str | None = None
    requests_per_minute: int | None = None

    def may_use(self, specialist: str) -> bool:
        return self.allowed is None or specialist in self.allowed


class Unauthorized(CoveyError):
    code = "invalid_api_key"
    status = 401


async def identify(service: Service, headers: Headers) -> Caller:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    secret = secret.strip() if scheme.lower() == "bearer" else ""
    # A stored key comes first: it keeps its owner and its limits even where COVEY_API_KEY happens to hold it.
    if secret.startswith(keys.PREFIX) and (key := await service.store.aread(keys.find, secret)):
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
    caller: Caller = request.scope["caller"]  # Put there by the gate.
    return caller


async def _operator(request: Request) -> Caller:
    caller = await _caller(request)
    if caller.role != "operator":
        raise Forbidden("This needs an operator's key.")
    return caller


ServiceDep = Annotated[Service, Depends(_service)]
CallerDep = Annotated[Caller, Depends(_caller)]
Operator = Annotated[Caller, Depends(_operator)]
