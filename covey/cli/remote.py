"""Single questions to the fleet, for commands that need no worker."""

from typing import TYPE_CHECKING, Any

from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from covey.client import Client
    from covey_core.api.specialists import Specialist


def fetch(method: str, path: str, **options: Any) -> Any:
    """Send one request, and return its answer's JSON."""
    from covey.connection import connect

    with connect(workers=False) as client:
        return client.request(method, path, **options).json()


def with_role(client: "Client", role: str) -> "Specialist":
    """The specialist that has this role; of several, the last."""
    found = [each for each in client.specialists() if each.role == role]
    if found:
        return found[-1]
    raise BadRequest(f"This fleet has no agent with the role {role}, or none that your key may use. See COVEY_AGENTS.")
