"""MCP servers, from the usual `mcpServers` JSON. They hold secrets, so they are read from disk and never stored."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, PositiveFloat, ValidationError, model_validator

from covey_core.errors import SetupError
from covey_core.settings import Settings, project_file, read_variables
from covey_toolkit.text.decoding import decode

MCP_PREFIX = "mcp:"
"""Starts the name of a server, or of one of its tools, in an agent's `tools`."""
FILE_NAMES = ("mcp.json", ".mcp.json")
_PLACEHOLDER = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SYNONYMS = {
    "serverUrl": "url",
    "httpUrl": "url",
    "connectTimeout": "connect_timeout",
    "toolTimeouts": "tool_timeouts",
}


def _as_text(value: object) -> object:
    """A number or a switch as JSON writes it: `3000`, `true`."""
    return json.dumps(value) if isinstance(value, int | float) else value


def _as_transport(value: object) -> object:
    """`streamableHttp`, `streamable_http` and `streamable-http` all mean `http`."""
    return re.sub(r"^streamable[-_ ]?", "", value.lower()) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_as_text)]


class Server(BaseModel):
    type: Annotated[Literal["stdio", "http", "sse"] | None, BeforeValidator(_as_transport)] = None
    command: str | None = None
    args: list[Text] = []
    env: dict[str, Text] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, Text] = {}
    disabled: bool = False
    session: Literal["shared", "task"] = "shared"
    """Whether all the tasks of a worker share one session, or each run of a task has its own."""
    timeout: PositiveFloat = 60
    """Seconds for one call."""
    tool_timeouts: dict[str, PositiveFloat] = {}
    """Seconds for a call of these tools, in place of `timeout`."""
    connect_timeout: PositiveFloat = 60
    """Seconds to start the server or reach it, and list its tools."""

    @model_validator(mode="before")
    @classmethod
    def _read_other_spellings(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        if written.get("disabled") is True or written.get("enabled") is False:
            return {"disabled": True}  # The rest may be unfinished.
        return {_SYNONYMS.get(key, key): value for key, value in written.items() if value is not None}

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if bool(self.command) == bool(self.url) and not self.disabled:
            raise ValueError("it needs either a command or a url")
        return self

    def timeout_of(self, tool: str) -> float:
        return self.tool_timeouts.get(tool, self.timeout)

    def filled(self) -> Self:
        """With each `${VARIABLE}` or `${VARIABLE:-default}` replaced."""
        variables = read_variables(keep_empty=True)

        def value(found: re.Match[str]) -> str:
            name, default = found.groups()
            if variables.get(name):
                return json.dumps(variables[name])[1:-1]  # It goes inside a JSON string.
            if default is None and name not in variables:
                raise SetupError(f"it needs the variable {name}, which is not set")
            return default or ""

        return self.model_validate_json(_PLACEHOLDER.sub(value, self.model_dump_json()))


def servers(settings: Settings) -> dict[str, Server]:
    """The configured servers. Of two with one name the later wins: `.covey/`, agents folder, `COVEY_MCP_CONFIG`."""
    folders = [project_file(Path(".covey"))]
    if settings.agents_dir:
        folders.append(settings.agents_dir)
    paths = [folder / name for folder in folders for name in FILE_NAMES if (folder / name).is_file()]
    if settings.mcp_config:
        paths.append(settings.mcp_config)
    found: dict[str, Server] = {}
    for path in paths:
        found |= read_servers(path)
    return found


def read_servers(path: Path) -> dict[str, Server]:
    """The servers in one file: under `mcpServers`, under `servers`, or at the top."""
    try:
        written = json.loads(decode(path.read_bytes()))
        if isinstance(written, dict) and written.keys() & {"mcpServers", "servers"}:
            written = written.get("mcpServers") or written.get("servers") or {}
        entries = dict(written).items()
    except (OSError, ValueError, TypeError) as error:
        raise SetupError(f"{path} is not an MCP configuration: {error}") from None
    found = {}
    for name, entry in entries:
        try:
            found[name] = Server.model_validate(entry)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, [name, *problem["loc"]]))
            raise SetupError(f"{path}: {where}: {problem['msg'].removeprefix('Value error, ')}.") from None
    return found
