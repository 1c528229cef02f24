"""MCP servers, from the usual `mcpServers` JSON. They hold secrets, so they are read from disk and never stored."""

import json
import os
import re
from pathlib import Path
from typing import Literal, Self

from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError, model_validator

from covey_core.errors import SetupError
from covey_core.settings import DOTENV_FILE, Settings

FILE_NAMES = ("mcp.json", ".mcp.json")
_PLACEHOLDER = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class Server(BaseModel):
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    timeout: float = 60
    """Seconds for one call."""

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("it needs either a command or a url")
        return self

    def filled(self) -> Self:
        """With each `${VARIABLE}` or `${VARIABLE:-default}` replaced."""
        variables = {**dotenv_values(DOTENV_FILE), **os.environ}

        def value(found: re.Match[str]) -> str:
            if variables.get(found[1]) is None and found[2] is None:
                raise SetupError(f"it needs the variable {found[1]}, which is not set")
            return json.dumps(variables.get(found[1]))[1:-1] if variables.get(found[1]) else found[2] or ""

        return self.model_validate_json(_PLACEHOLDER.sub(value, self.model_dump_json()))


def servers(settings: Settings) -> dict[str, Server]:
    """Of two with one name, the later wins: `.covey/`, the agents folder, then `COVEY_MCP_CONFIG`."""
    folders = [Path(".covey"), *filter(None, [settings.agents_dir])]
    paths = [path for folder in folders for name in FILE_NAMES if (path := folder / name).is_file()]
    return {name: each for path in [*paths, settings.mcp_config] if path for name, each in read_servers(path).items()}


def read_servers(path: Path) -> dict[str, Server]:
    try:
        written = json.loads(path.read_bytes())
        listed = written.get("mcpServers") or written.get("servers") or {} if _is_wrapped(written) else written
        entries = dict(listed).items()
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


def _is_wrapped(written: object) -> bool:
    return isinstance(written, dict) and bool(written.keys() & {"mcpServers", "servers"})
