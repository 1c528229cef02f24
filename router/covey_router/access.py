"""Who is asking, and what they may do."""

import hmac
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Request

from covey_core.errors import CoveyError, Forbidden
from covey_core.tasks import LOCAL_OWNER
from covey_router.service import Service


@dataclass(frozen=True)
class Caller:
    owner: str = LOCAL_OWNER
    role: Literal["user", "operator"] = "operator"
    allowed: list[str] | None = None
    """The specialists that it may use; None is all."""
    budget_ids: tuple[str, ...] = ()

    def may_use(self, specialist: str) -> bool:
        return self.allowed is None or specialist in self.allowed


class Unauthorized(CoveyError):
    code = "invalid_api_key"
    status = 401


async def identify(service: Service, authorization: str) -> Caller:
    master = service.settings.api_key
    scheme, _, key = authorization.partition(" ")
    if master is None:
        return Caller()
    if scheme.lower() == "bearer" and hmac.compare_digest(key.strip().encode(), master.get_secret_value().encode()):
        return Caller()
    raise Unauthorized("This fleet needs a valid key. Send it as `Authorization: Bearer KEY`, or set COVEY_API_KEY.")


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


Serving = Annotated[Service, Depends(_service)]
Asker = Annotated[Caller, Depends(_caller)]
Operator = Annotated[Caller, Depends(_operator)]
