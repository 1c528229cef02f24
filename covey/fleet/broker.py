"""The embedded broker: Redis or Valkey from PATH, or else fakeredis."""

import re
import secrets
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from covey.fleet.ports import LOOPBACK, free_port
from covey.fleet.supervisor import Program
from covey_core.settings import Section

OLDEST_SERVER = (6, 2)


class EmbeddedSettings(Section):
    table = "embedded"

    broker: Literal["auto", "fakeredis"] = "auto"


@dataclass(frozen=True)
class Broker:
    port: int
    url: str
    description: str
    program: Program


def embedded_broker(home: Path) -> Broker:
    """A broker on a free loopback port with a new password. It keeps nothing on disk: the store owns every task."""
    port = free_port()
    password = secrets.token_hex(16)
    server = _find_server() if EmbeddedSettings.load().broker == "auto" else None
    if server:
        description = Path(server).name
        # Redis would load any dump.rdb in the folder that the user happens to be in.
        command = [server, "-", "--dir", str(home)]
        lines = [
            f"bind {LOOPBACK}",
            f"port {port}",
            f"requirepass {password}",
            'save ""',
            "maxmemory-policy noeviction",
            "hz 3",  # The default, ten ticks a second, is most of what an idle server costs.
        ]
        configuration = "\n".join(lines) + "\n"
    else:
        description = "fakeredis, fit only for trying Covey out; install Redis or Valkey for real work"
        command = [sys.executable, "-P", "-m", "covey.fleet.fakeredis_broker", str(port)]
        configuration = password
    program = Program("broker", command, stdin=configuration.encode(), stops_last=True)
    return Broker(port, f"redis://:{password}@{LOOPBACK}:{port}/0", description, program)


def _find_server() -> str | None:
    for server in filter(None, map(shutil.which, ["redis-server", "valkey-server"])):
        try:
            banner = subprocess.run([server, "--version"], capture_output=True, text=True, timeout=10).stdout
        except (OSError, subprocess.TimeoutExpired):
            continue
        version = re.search(r"v=(\d+)\.(\d+)", banner)
        if version and (int(version[1]), int(version[2])) >= OLDEST_SERVER:
            return server
    return None
