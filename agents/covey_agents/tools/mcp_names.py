"""The names of MCP tools: as an agent's file writes them, and as a model is given them."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from covey_agents.tools.mcp_config import MCP_PREFIX

BROWSER = "browser"
"""The server that `browser_*` names resolve to."""
WINGMANS_BROWSER_TOOLS = (
    "browser_control",
    "browser_session_start",
    "browser_session_action",
    "browser_session_list",
    "browser_session_close",
)
"""Each stands for a whole browser, and so for all of that server's tools."""
_LONGEST_NAME = 64


class Target(NamedTuple):
    """One tool of a server, or with no `tool` all of them."""

    server: str
    tool: str = ""

    @property
    def whole_server(self) -> "Target":
        return Target(self.server)

    def __str__(self) -> str:
        return MCP_PREFIX + "/".join(filter(None, self))


def target_of(name: str) -> Target | None:
    """What a name in `tools` or `approvals` means, unless a local tool has that name."""
    if name.startswith(MCP_PREFIX):
        server, _, tool = name.removeprefix(MCP_PREFIX).partition("/")
        return Target(server, tool)
    if name in WINGMANS_BROWSER_TOOLS:
        return Target(BROWSER)
    return Target(BROWSER, name) if name.startswith(f"{BROWSER}_") else None


def model_names(tools: Collection[Target], taken: Collection[str]) -> dict[Target, str]:
    """A name of its own for each tool: `SERVER__TOOL`, in the characters and length that providers allow.

    Where that would make two alike, the one that had to be changed ends in a hash of its real name.
    """
    written = {tool: f"{tool.server}__{tool.tool}" for tool in tools}
    fitted = {tool: re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME] for tool, name in written.items()}
    uses = Counter([*fitted.values(), *taken])
    unchanged_uses = Counter([*written.values(), *taken])
    names = {}
    for tool, name in fitted.items():
        if uses[name] == 1 or (name == written[tool] and unchanged_uses[name] == 1):
            names[tool] = name
        else:
            suffix = "_" + hashlib.sha256(str(tool).encode()).hexdigest()[:8]
            names[tool] = name[: _LONGEST_NAME - len(suffix)] + suffix
    return names
