"""Which models are on a local server, which answers one call at a time and queues the rest in silence."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

from covey_agents.models import is_local
from covey_agents.models.providers import Target, find_target
from covey_core.errors import ModelError

CONCURRENT_CALLS = 3
"""A batch gets two of these, so that the server is never idle. The third is kept for interactive tasks."""

_NAMES = re.compile("^local$|ollama|llamacpp|llamaserver|llamafile|lmstudio|koboldcpp")
_PORTS = (":11434", ":1234")  # Those of Ollama and LM Studio.


def local_server(model: str) -> str | None:
    """The host and port of the model's server, if its provider's name or its port is that of a local one.

    A loopback address says nothing: vLLM, gateways and mocks listen there too, and take many calls at once.
    """
    try:
        target = find_target(model)
    except ModelError:  # The call itself reports it.
        return None
    return _server_of(target)


@lru_cache(maxsize=256)
def _server_of(target: Target) -> str | None:
    server = urlsplit(target.address).netloc.replace("localhost", "127.0.0.1")
    if target.provider == "ollama":
        return server if is_local(target.model) else None
    has_local_name = _NAMES.search(re.sub("[^a-z]", "", target.provider.lower())) and server != "ollama.com"
    return server if has_local_name or server.endswith(_PORTS) else None
