"""The router's process."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI

from covey_core.errors import SetupError
from covey_core.settings import Settings
from covey_router.background.reloading import keep_snapshot_current
from covey_router.background.retention import keep_house
from covey_router.http.auth import is_loopback
from covey_router.http.console import routes as console_routes
from covey_router.http.errors import Failure, handle_failures
from covey_router.http.express import Express
from covey_router.http.gate import AuthMiddleware
from covey_router.http.openai import routes as openai_routes
from covey_router.http.rest import (
    approvals,
    attachments,
    batches,
    corrections,
    documents,
    files,
    health,
    operations,
    results,
    specialists,
    tasks,
    webhooks,
)
from covey_router.service import Chore, Service
from covey_store import schema
from covey_store.admin import keys

_STOP_GRACE_SECONDS = 3


def serve(settings: Settings) -> None:
    """Answer requests until SIGTERM or SIGINT."""
    schema.require_current(settings.store_url)
    service = Service(settings)
    if not is_loopback(settings.host) and settings.api_key is None and not service.store.read(keys.any_made):
        raise SetupError(
            f"Listening on {settings.host} would open the fleet to the network with no key. "
            "Set COVEY_API_KEY (`covey init` makes one), or listen on 127.0.0.1."
        )
    config = uvicorn.Config(
        create_app(service),
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,  # Longer than clients keep an idle connection, so that none writes to a closing one.
        timeout_graceful_shutdown=_STOP_GRACE_SECONDS,
    )
    gc.freeze()
    _Server(config, service).run()


def create_app(service: Service) -> FastAPI:
    """Each module in `routes` has a `router`, and may have `chores` that run in the background."""
    modules = [
        approvals,
        attachments,
        batches,
        corrections,
        documents,
        files,
        health,
        operations,
        results,
        specialists,
        tasks,
        webhooks,
        openai_routes,
        console_routes,
    ]
    chores: list[Chore] = [keep_snapshot_current, keep_house]
    chores += [chore for module in modules for chore in getattr(module, "chores", ())]

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running(chores):
            yield

    failures: dict[int | str, dict[str, Any]] = {"4XX": {"model": Failure}, "5XX": {"model": Failure}}
    app = FastAPI(title="Covey", version=version("covey"), lifespan=lifespan, responses=failures, redoc_url=None)
    app.state.service = service
    for module in modules:
        app.include_router(module.router)
    handle_failures(app)
    app.add_middleware(Express, service=service)
    app.add_middleware(AuthMiddleware, service=service)
    _declare_key(app)
    return app


def _declare_key(app: FastAPI) -> None:
    describe = app.openapi

    def with_key() -> dict[str, Any]:
        document = describe()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document

    app.openapi = with_key  # type: ignore[method-assign]


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        asyncio.get_running_loop().call_soon_threadsafe(self._service.stop_waiting)
        super().handle_exit(sig, frame)
