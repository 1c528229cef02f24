"""Choosing a specialist for a request, with no language-model call."""

from covey_router.routing.cascade import Routing

__all__ = ["Routing"]
