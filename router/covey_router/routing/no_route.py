"""A request that fits nobody, in a fleet with no fallback."""

from covey_core.errors import BadRequest
from covey_core.tasks import Route


class NoRoute(BadRequest):
    code = "no_route"

    def __init__(self, message: str, likeliest: Route | None) -> None:
        super().__init__(message)
        self.likeliest = likeliest
