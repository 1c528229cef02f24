import json

import pytest

from covey.testing import ScriptedModel
from covey_agents.models import clients


@pytest.fixture(scope="module")
def module_server():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def server(module_server, configure):
    """One scripted server behind the models of all three protocols. It is shared, since a client is slow to make."""
    url = module_server.url
    endpoints = {"chat": {"url": url}, "responses": {"url": url, "api": "responses"}}
    configure(COVEY_ENDPOINTS=json.dumps(endpoints), ANTHROPIC_BASE_URL=url.removesuffix("/v1"), OLLAMA_HOST=url)
    module_server.requests.clear()
    module_server.received.clear()
    yield module_server
    for client in clients._clients.values():
        client.refused.clear()
        client.starts_in_thought = False
