"""What `covey doctor` checks. It changes nothing, but it does download the local models and start MCP servers."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from redis import RedisError

from covey.client import Client
from covey.fleet.broker import embedded_broker
from covey.fleet.home import find_run
from covey_agents import loading
from covey_agents.agent import build_agent
from covey_agents.engines import no_model_advice
from covey_agents.models import call_model
from covey_agents.modes import rosters_by_mode
from covey_agents.roster import Roster
from covey_agents.tools import mcp_config
from covey_agents.tools.mcp_connection import Connection
from covey_agents.tools.mcp_names import BROWSER
from covey_agents.tools.mcp_sessions import server_entry
from covey_agents.tools.mcp_tools import McpTools
from covey_agents.tools.tool import tool
from covey_core.broker.queues import redis_client
from covey_core.errors import CoveyError, SetupError, Unavailable
from covey_core.messages import Message, ModelRequest
from covey_core.settings import Settings, get_settings, misspelt_settings
from covey_store import schema
from covey_store.admin import fleet
from covey_store.database import Store, create_engine, is_disk_full
from covey_toolkit.text.embeddings import get_encoder

State = Literal["ok", "warning", "failed"]
Verdict = tuple[State, str]

_TRIAL_BYTES = 2**20
_LOW_DISK_BYTES = 200 * 2**20
_SECONDS_TO_STOP_A_SERVER = 10


@dataclass(frozen=True)
class Finding:
    part: str
    state: State
    message: str


def examine() -> Iterator[Finding]:
    """Check each part of the installation, yielding the findings as they come."""
    settings = get_settings()
    loaded = loading.load(settings)
    roster = loaded.roster
    yield from (Finding("settings", "warning", warning) for warning in misspelt_settings())
    yield from (Finding("agents", "failed", str(problem)) for problem in loaded.errors)
    yield from (Finding("agents", "warning", str(problem)) for problem in loaded.warnings)
    yield _check("modes", lambda: ("ok", ", ".join(rosters_by_mode(roster, settings))))
    if settings.url:
        yield _check("fleet", lambda: _remote(settings))
    else:
        for folder in _folders(settings):
            yield _check("disk", partial(_disk, folder))
        store = _check("store", lambda: _store(settings))
        yield store
        yield _check("broker", lambda: _broker(settings))
        if store.state == "ok":
            yield from _workers(settings, roster)
    yield from _mcp_servers(settings, roster)
    yield _check("encoder", lambda: _encoder(settings))
    for name in roster.specialists:
        yield _check(f"agent {name}", partial(_agent, roster, name))
    models = dict.fromkeys(filter(None, [settings.model, *(agent.model for agent in roster.agents.values())]))
    for model in models:
        yield _check(f"model {model}", partial(_round_trip, model))
    if not models:
        yield Finding("model", "warning", f"There is none, so only the direct engine runs. {no_model_advice(settings)}")


def _check(part: str, check: Callable[[], Verdict]) -> Finding:
    try:
        return Finding(part, *check())
    except CoveyError as error:
        return Finding(part, "failed", error.message)


def _remote(settings: Settings) -> Verdict:
    with Client(patience=0) as client:
        client.request("GET", "/readyz")
        client.specialists()
    return "ok", f"{settings.url} has its store, its broker and a worker for every queue, and takes your key."


def _folders(settings: Settings) -> list[Path]:
    """A folder on each local disk that the fleet writes to: SQLite's, and the home with its logs."""
    wanted = [settings.home]
    if settings.store_url.startswith("sqlite:///"):
        wanted.append(Path(sa.make_url(settings.store_url).database or "").parent)
    by_device = {}
    for folder in wanted:
        nearest_existing = next(filter(os.path.exists, [folder, *folder.absolute().parents]))
        by_device[nearest_existing.stat().st_dev] = nearest_existing
    return list(by_device.values())


def _disk(folder: Path) -> Verdict:
    """A trial write also finds what free space does not show, such as a quota or a lack of inodes."""
    fix = "Free some space. COVEY_RETENTION_DAYS keeps the store from growing without end."
    full = f"The disk that holds {folder} is full, so nothing can be saved there. {fix}"
    free = shutil.disk_usage(folder).free
    if free < _TRIAL_BYTES:
        return "failed", full
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(os.urandom(_TRIAL_BYTES))
            trial.flush()
            os.fsync(trial.fileno())
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return "failed", full
        return "warning", f"{folder} cannot be written to: {error.strerror}."
    if free < _LOW_DISK_BYTES:
        return "warning", f"The disk that holds {folder} is nearly full: {free // 2**20} MB are free. {fix}"
    return "ok", f"{free / 2**30:,.1f} GB are free for {folder}."


def _try_writing_to_postgres(url: str) -> None:
    """PostgreSQL does not tell its free space, so this fills a temporary table and rolls it back."""
    trial = f"CREATE TEMPORARY TABLE doctor AS SELECT repeat('x', 1000) FROM generate_series(1, {_TRIAL_BYTES // 1000})"
    engine = create_engine(url)
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql(trial)
    except sa.exc.ProgrammingError:
        pass  # This role may not make temporary tables, which Covey does not otherwise need.
    except sa.exc.DBAPIError as error:
        if is_disk_full(error):
            raise Unavailable(
                "The PostgreSQL server's disk is full, so nothing can be saved. Free some space."
            ) from None
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(f"It answers, but cannot be written to: {cause}.") from None
    finally:
        engine.dispose()


def _store(settings: Settings) -> Verdict:
    if not settings.database_url and not (settings.home / "covey.db").exists():
        return "warning", f"There is none yet in {settings.home}. `covey up` makes it."
    schema.require_current(settings.store_url)
    if not settings.store_url.startswith("sqlite"):
        _try_writing_to_postgres(settings.store_url)
    return "ok", "It answers, and its schema is this version's."


def _broker(settings: Settings) -> Verdict:
    run = find_run(settings.home)
    if settings.broker_url:
        url = settings.broker_url.get_secret_value()
    elif run:
        url = run.broker_url
    else:
        kind = embedded_broker(settings.home).description
        return "warning", f"None is running. `covey up` starts {kind}."
    try:
        with redis_client(url) as redis:
            redis.ping()
            policy = redis.info("memory").get("maxmemory_policy") if settings.broker_url else None
    except (RedisError, ValueError) as error:
        raise Unavailable(f"It does not answer ({error}). Start it, or check COVEY_BROKER_URL.") from None
    if str(policy).startswith("allkeys"):
        return "warning", f"Its maxmemory-policy is {policy}, so it may drop whole queues. Set it to noeviction."
    return "ok", "It answers."


def _workers(settings: Settings, roster: Roster) -> Iterator[Finding]:
    if not settings.broker_url and not find_run(settings.home):
        yield Finding("workers", "warning", "No fleet is running. `covey up` starts one.")
        return
    with closing(Store(settings.store_url)) as store:
        workers = store.read(fleet.live_workers)
    for queue in roster.queues:
        if names := [worker.name for worker in workers if queue in worker.queues]:
            yield Finding(f"queue {queue}", "ok", ", ".join(names))
        else:
            yield Finding(f"queue {queue}", "failed", f"It has no worker. Start one: covey worker --queues {queue}")


def _mcp_servers(settings: Settings, roster: Roster) -> Iterator[Finding]:
    """List each server's tools, and check the agents' names for them against those lists."""
    try:
        names = list(mcp_config.servers(settings))
    except SetupError as error:
        yield Finding("mcp", "failed", error.message)
        return
    agents = [McpTools(agent, local=agent.tool_modules or ()) for agent in roster.agents.values()]
    listings: dict[str, dict[str, Any]] = {}
    for name in names:
        finding = _check(f"mcp {name}", partial(_mcp_server, name, settings, listings))
        if finding.state == "failed" and not any(name in agent.servers for agent in agents):
            finding = Finding(finding.part, "warning", f"{finding.message} No agent uses it.")
        yield finding
    for agent in agents:
        for problem in agent.unknown_tools(listings) + agent.unknown_approvals(listings):
            yield Finding("agents", "failed", problem)


def _mcp_server(name: str, settings: Settings, listings: dict[str, dict[str, Any]]) -> Verdict:
    """Connect as a worker would, and add the server's tools to `listings`."""
    server = server_entry(name, settings)
    if server.disabled:
        return "ok", "It is disabled."
    connection = Connection(name, server)
    try:
        connection.wait_until_open()
    finally:
        connection.close(_SECONDS_TO_STOP_A_SERVER)
    listings[name] = connection.tools
    if not connection.tools:
        return "warning", "It answers, but has no tools."
    listed = f"Its tools are: {', '.join(connection.tools)}."
    if unknown := sorted(server.tool_timeouts.keys() - connection.tools.keys()):
        return "warning", f"{listed} Its tool_timeouts names {', '.join(unknown)}, which it does not have."
    if name == BROWSER and server.session == "shared":
        return "warning", f'{listed} All owners share this browser. Add "session": "task" to its entry.'
    return "ok", listed


def _encoder(settings: Settings) -> Verdict:
    if get_encoder():
        return "ok", settings.encoder
    fix = "Check the way to the model hub, or set COVEY_ENCODER to a folder that holds it."
    return "warning", f"{settings.encoder} cannot be loaded, so routing and search use text features alone. {fix}"


def _agent(roster: Roster, name: str) -> Verdict:
    try:
        warnings = build_agent(roster.agents[name]).prepare()
    except Exception as error:
        raise SetupError(f"It cannot be loaded: {error}") from error
    return ("warning", " ".join(warnings)) if warnings else ("ok", "It loads.")


@tool
def get_password() -> str:
    """Get today's password."""
    return secrets.token_hex(3)


def _round_trip(model: str) -> Verdict:
    messages = [Message(role="user", content="Call get_password, and then tell me the password.")]

    def ask() -> Message:
        request = ModelRequest(messages=messages, tools=[get_password.schema], max_output_tokens=2000)
        return call_model(model, request, timeout=120, photo=lambda _: b"").message

    fix = "Choose a model that is trained for tools. vLLM needs --enable-auto-tool-choice, and llama.cpp --jinja."
    first = ask()
    if not first.tool_calls:
        return "failed", f"It answers, but did not call the tool that it was asked to. {fix}"
    password = get_password()
    messages += [first, *(Message(role="tool", tool_call_id=call.id, content=password) for call in first.tool_calls)]
    if password not in ask().content:
        return "warning", f"It called a tool, but its answer did not use the result. {fix}"
    return "ok", "It called a tool, and used the result."
