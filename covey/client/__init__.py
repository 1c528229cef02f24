"""The Python client of a running fleet."""

from covey.client.asynchronous import AsyncClient
from covey.client.synchronous import Client

__all__ = ["AsyncClient", "Client"]
