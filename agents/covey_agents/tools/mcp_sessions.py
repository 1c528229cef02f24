"""Which connection to an MCP server a task uses: the worker's shared one, or its own. A lost one is made again."""

import itertools
import threading
from typing import Any

from covey_agents.tools import mcp_config
from covey_agents.tools.host import ToolHost
from covey_agents.tools.mcp_config import Server
from covey_agents.tools.mcp_connection import Connection, unavailable
from covey_core.errors import SetupError, TaskFailure, ToolError
from covey_core.settings import Settings

_shared: dict[str, Connection] = {}
_connecting = threading.Lock()


def server_entry(name: str, settings: Settings) -> Server:
    """A server's entry as it is on disk now, with its variables filled in unless it is disabled."""
    try:
        server = mcp_config.servers(settings).get(name)
        if server is None:
            raise SetupError("it is no longer configured")
        return server if server.disabled else server.filled()
    except SetupError as error:
        raise unavailable(name, error.message.rstrip(".")) from None


class Session:
    """One run's use of one server."""

    def __init__(self, name: str, settings: Settings, host: ToolHost) -> None:
        self.name = name
        self.server = server_entry(name, settings)
        self._settings = settings
        self._host = host
        self._own: dict[str, Connection] = {}
        self._called: Connection | None = None
        """The connection that took this run's latest call, if the session is the task's own."""
        self._lock = threading.Lock()

    def tools(self) -> dict[str, Any]:
        """The server's tools by its own names. Raises `TaskFailure` if it cannot be used."""
        return {} if self.server.disabled else self._connect().tools

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        """Send the call once. A lost session is found and renewed beforehand, so that no call is ever sent again."""
        try:
            connection = self._connect()
        except TaskFailure as failure:
            raise ToolError(f"{failure.message} The call was not sent.", code="mcp_error") from None
        self._host.check()
        if self.server.session == "task":
            self._refuse_if_state_was_lost(connection)
        return connection.call(tool, arguments, self.server.timeout_of(tool))

    def _connect(self) -> Connection:
        """A connection that has just answered."""
        connection, is_new = self._current()
        connection.wait_until_open()
        if not is_new and not connection.is_alive():
            connection, _ = self._current()
            connection.wait_until_open()
        return connection

    def _current(self) -> tuple[Connection, bool]:
        """The connection, and whether it is new. It is replaced if it has closed or the server's entry has changed."""
        is_own = self.server.session == "task"
        connections = self._own if is_own else _shared
        server = self.server if is_own else server_entry(self.name, self._settings)
        if server.disabled:
            raise unavailable(self.name, "it is disabled")
        with _connecting:
            old = connections.get(self.name)
            if old and not old.closed and old.server == server:
                return old, False
            if old:
                old.close()
            new = connections[self.name] = Connection(self.name, server)
        if is_own:
            self._host.hold(f"session {self.name}", new)
        return new, True

    def _refuse_if_state_was_lost(self, connection: Connection) -> None:
        """Refuse the first call after the task's session was lost, since it may count on what earlier calls did."""
        with self._lock:
            keys = (f"session {number} with {self.name}" for number in itertools.count())
            key = next(each for each in keys if not self._host.has_record(f"lost {each}"))
            if self._host.has_record(key) and connection is not self._called:
                message = (
                    f"This task's session with the MCP server {self.name} was lost in a wait, a crash or a restart, "
                    "with all that it held, such as open pages and sign-ins."
                )
                self._host.record(f"lost {key}", message, is_warning=True)
                advice = "This call was not sent. The next one starts a new session: set up again what it needs."
                raise ToolError(f"{message} {advice}", code="session_lost")
            self._host.record(key, f"Opened a session with the MCP server {self.name} for this task")
            self._called = connection
