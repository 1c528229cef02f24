import asyncio

import httpx
import pytest

from covey_core.settings import get_settings
from covey_router.service import Service
from tests.conftest import ROSTER
from tests.servers import free_port


@pytest.fixture
def make_service(configure, sqlite_url):
    """Makes a router's service in this process, on a real store. There is no broker, so its tasks stay queued."""
    made = []

    def make(**variables):
        configure(
            COVEY_DATABASE_URL=sqlite_url,
            COVEY_BROKER_URL=f"redis://127.0.0.1:{free_port()}",
            COVEY_AGENTS_DIR=ROSTER,
            COVEY_AGENTS="echo,sleeper",
            **variables,
        )
        made.append(Service(get_settings()))
        return made[-1]

    yield make
    for service in made:
        service.store.close()


@pytest.fixture
def send():
    """`send(app, method, path, ...)` makes one request of an application in this process."""

    async def request(app, method, path, **options):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as http:
            return await http.request(method, path, **options)

    return lambda *arguments, **options: asyncio.run(request(*arguments, **options))
