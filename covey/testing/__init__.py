"""A scripted language model, for testing agents over real HTTP with no key and no cost."""

from covey.testing.replies import Reply, call, disconnect, drip, hang, raw, refuse, say, together
from covey.testing.server import Received, ScriptedModel

__all__ = [
    "Received",
    "Reply",
    "ScriptedModel",
    "call",
    "disconnect",
    "drip",
    "hang",
    "raw",
    "refuse",
    "say",
    "together",
]
