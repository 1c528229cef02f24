"""The router's process."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI
from starlette.routing import Route

from covey_core.broker.queues import broker_url, check_broker
from covey_core.errors import SetupError
from covey_core.periodic import AsyncJob, PeriodicJob
from covey_core.settings import Settings
from covey_router.background.reloading import refresh_snapshot
from covey_router.background.retention import purge_old, roll_up_counters
from covey_router.background.schedules import Scheduler
from covey_router.background.webhooks import POLL_SECONDS, WebhookSender
from covey_router.batches.work import BatchDispatcher
from covey_router.http.auth import AuthMiddleware, is_loopback
from covey_router.http.body_limits import BodyLimitMiddleware
from covey_router.http.console import routes as console_routes
from covey_router.http.errors import Failure, handle_failures
from covey_router.http.express import Express
from covey_router.http.mcp.endpoint import McpEndpoint
from covey_router.http.openai import routes as openai_routes
from covey_router.http.rest import (
    approvals,
    attachments,
    batches,
    corrections,
    documents,
    erasure,
    files,
    health,
    learned,
    lists,
    operations,
    results,
    schedules,
    specialists,
    tasks,
    threads,
    webhooks,
)
from covey_router.service import Service
from covey_store import schema
from covey_store.admin import keys

ROUTES = (
    approvals.router,
    attachments.router,
    batches.router,
    corrections.router,
    documents.router,
    erasure.router,
    files.router,
    health.router,
    learned.router,
    lists.router,
    operations.router,
    results.router,
    schedules.router,
    specialists.router,
    tasks.router,
    threads.router,
    webhooks.router,
    openai_routes.router,
    console_routes.router,
)
_STOP_GRACE_SECONDS = 3


def serve(settings: Settings) -> None:
    """Answer requests until SIGTERM or SIGINT."""
    schema.require_current(settings.store_url)
    check_broker(broker_url(settings))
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


def background_jobs(service: Service, mcp: McpEndpoint) -> list[AsyncJob]:
    """Everything that a router does beside answering requests."""
    return [
        PeriodicJob("listen", service.listener.listen, seconds=0.25),  # The pause before it connects again.
        PeriodicJob("poll-watched-tasks", service.listener.poll, seconds=1),
        PeriodicJob("reload-agents", partial(refresh_snapshot, service), seconds=1),
        # This router's own batches wake it. The period is for those of other routers, and those that a crash left.
        PeriodicJob("batches", BatchDispatcher(service).start_due, seconds=2, wake=service.batches_changed),
        PeriodicJob("webhooks", WebhookSender(service).send_due, seconds=POLL_SECONDS),
        PeriodicJob("schedules", Scheduler(service).run_due, seconds=0.5),
        PeriodicJob("mcp", mcp.serve, seconds=1),
        PeriodicJob("roll-up-counters", partial(roll_up_counters, service), seconds=5),
        PeriodicJob("retention", partial(purge_old, service), seconds=3600),
    ]


def create_app(service: Service) -> FastAPI:
    """The application: its routes, its middleware, and the background jobs that run for as long as it does."""

    mcp = McpEndpoint(service)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running(background_jobs(service, mcp)):
            yield

    failures: dict[int | str, dict[str, Any]] = {"4XX": {"model": Failure}, "5XX": {"model": Failure}}
    app = FastAPI(
        title="Covey", version=version("covey"), lifespan=lifespan, responses=failures, docs_url=None, redoc_url=None
    )
    app.state.service = service
    for routes in ROUTES:
        app.include_router(routes)
    app.router.routes.append(Route("/mcp", mcp))
    handle_failures(app)
    # A request meets these in the reverse order: authentication first.
    app.add_middleware(BodyLimitMiddleware, batch_limits=service.batch_limits)
    app.add_middleware(Express, service=service)  # It takes only bodies that are within every limit.
    app.add_middleware(AuthMiddleware, service=service)
    _declare_key(app)
    return app


def _declare_key(app: FastAPI) -> None:
    """Add the bearer key to the OpenAPI document, which cannot see the middleware that asks for it."""
    describe = app.openapi

    def with_key() -> dict[str, Any]:
        document = describe()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["servers"] = [{"url": "./"}]  # Wherever the document is, so also under a proxy's prefix.
        document["security"] = [{"key": []}, {}]
        return document

    app.openapi = with_key  # type: ignore[method-assign]


class _Server(uvicorn.Server):
    """Ends long polls and streams at a signal, so that they do not hold up the shutdown."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        asyncio.get_running_loop().call_soon_threadsafe(self._service.stop_waiting)
        super().handle_exit(sig, frame)
