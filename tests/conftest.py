import json
import os
import signal
import textwrap
from pathlib import Path

import pytest

from covey.testing import ScriptedModel
from covey_core.settings import get_settings
from covey_store import schema
from covey_store.database import Store
from tests.bench import Bench
from tests.fleets import WEBHOOK_SECRET, WITHOUT_TEXT_MODELS, Fleet
from tests.servers import Postgres
from tests.site import running_site

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ROSTER = Path(__file__).with_name("roster")

# A shell starts its background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def configure(monkeypatch, tmp_path):
    """Every test starts with none of the user's settings. Call this to set variables; None unsets one."""

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.delenv(name, raising=False) if value is None else monkeypatch.setenv(name, str(value))
        get_settings.cache_clear()

    monkeypatch.chdir(tmp_path)
    theirs = [name for name in os.environ if name.startswith(("COVEY_", "OPENAI_", "ANTHROPIC_", "OLLAMA_"))]
    set_variables(**{**dict.fromkeys(theirs), "COVEY_HOME": tmp_path / "home", "COVEY_OFFLINE": 1})
    set_variables(**WITHOUT_TEXT_MODELS)
    return set_variables


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the public test data are not at {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / "covey.db"
    schema.upgrade(f"sqlite:///{path}")
    return path.read_bytes()


@pytest.fixture
def sqlite_url(empty_sqlite, tmp_path):
    (tmp_path / "covey.db").write_bytes(empty_sqlite)
    return f"sqlite:///{tmp_path / 'covey.db'}"


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
def database_url(request):
    """A migrated, empty database of each kind."""
    if request.param == "sqlite":
        return request.getfixturevalue("sqlite_url")
    url = request.getfixturevalue("postgres").new_database()
    schema.upgrade(url)
    return url


@pytest.fixture
def store(database_url):
    opened = Store(database_url)
    yield opened
    opened.close()


@pytest.fixture
def bench(request, configure):
    """The real task runner on a real store: SQLite, or each kind in turn if the test also asks for `store`."""
    url = request.getfixturevalue("database_url" if "database_url" in request.fixturenames else "sqlite_url")
    configure(COVEY_DATABASE_URL=url)
    with Bench() as running:
        yield running


@pytest.fixture
def run_task(bench):
    """`run_task(specialist, text, images=[bytes or URL], context=, engine=, ...)` gives the task and its events."""
    return bench.run


@pytest.fixture
def scripted(configure):
    """A scripted model on loopback, configured as the default model."""
    with ScriptedModel() as model:
        configure(**model.env)
        yield model


@pytest.fixture
def write_agent(tmp_path):
    """`write_agent("name.yaml", text)` puts a file in `.covey/agents`. Keywords make a plain agent of that name."""

    def write(name, text=None, **keys):
        if text is None:
            name, text = f"{name}.json", json.dumps({"name": name, "description": name, "system_prompt": name, **keys})
        path = tmp_path / ".covey/agents" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    return write


@pytest.fixture
def site():
    with running_site() as running:
        yield running


@pytest.fixture(scope="session")
def shared_fleet():
    """The built-in specialists and those of tests/roster, with a scripted default model as `fleet.model`."""
    variables = {"COVEY_AGENTS_DIR": ROSTER, "COVEY_ALLOWED_HOSTS": "127.0.0.1", "COVEY_WEBHOOK_SECRET": WEBHOOK_SECRET}
    with (
        ScriptedModel() as model,
        Fleet(**model.env, **variables, COVEY_BATCH_MAX_ROWS=500, COVEY_BATCH_MAX_MEGABYTES=1) as fleet,
    ):
        fleet.model = model
        yield fleet


@pytest.fixture
def fleet(shared_fleet):
    shared_fleet.model.script()
    shared_fleet.model.requests.clear()
    return shared_fleet
