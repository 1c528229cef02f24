"""`covey init`: the files that `docker-compose.yml` reads."""

import base64
import secrets
from pathlib import Path

from covey.fleet.home import private
from covey_core.errors import SetupError
from covey_core.settings import DOTENV_FILE, SETTINGS_FILE, read_dotenv

SECRETS = ["COVEY_API_KEY", "COVEY_POSTGRES_PASSWORD", "COVEY_REDIS_PASSWORD", "COVEY_FLOWER_PASSWORD"]
AGENTS_DIR = "./my-agents"
HINTS = """
# Without a model the specialists run their fixed plans. To use one:
# COVEY_MODEL=openai:gpt-6-luna
# OPENAI_API_KEY=

# To send the commands that you run in this folder to the fleet of docker-compose.yml:
# COVEY_URL=http://127.0.0.1:8000
"""


def scaffold() -> list[str]:
    """Add what is missing in the current folder, and name it. No value is replaced: a database may depend on it."""
    try:
        written = read_dotenv()
        # Hexadecimal needs no quoting in a URL, a shell or a compose file.
        wanted = {**{name: secrets.token_hex(24) for name in SECRETS}, "COVEY_AGENTS_DIR": AGENTS_DIR}
        wanted["COVEY_WEBHOOK_SECRET"] = "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
        missing = {name: value for name, value in wanted.items() if name not in written}
        added = [f"{name} in {DOTENV_FILE}" for name in missing]
        if missing:
            _append_to_dotenv(missing)
        agents = Path(written.get("COVEY_AGENTS_DIR") or AGENTS_DIR).expanduser()
        if not agents.exists():
            agents.mkdir(parents=True)
            added.append(f"{agents}/, for your agent files")
        if not SETTINGS_FILE.exists():
            SETTINGS_FILE.write_text("# Covey's settings. Flags, the environment and .env come before these.\n")
            added.append(str(SETTINGS_FILE))
    except OSError as error:
        raise SetupError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return added


def _append_to_dotenv(variables: dict[str, str]) -> None:
    before = DOTENV_FILE.read_bytes() if DOTENV_FILE.exists() else b""
    with open(DOTENV_FILE, "a", opener=private) as file:
        DOTENV_FILE.chmod(0o600)
        if before and not before.endswith(b"\n"):
            file.write("\n")
        file.writelines(f"{name}={value}\n" for name, value in variables.items())
        if not before:
            file.write(HINTS)
