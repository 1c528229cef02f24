"""`covey init`, and docker-compose.yml as far as it can be run without a Docker engine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from dotenv import dotenv_values

from covey.fleet.scaffold import SECRETS, scaffold
from covey_agents.pools import standard_pools
from tests.fleets import Home
from tests.paths import ROOT
from tests.servers import Postgres, free_port, wait_until

PROJECT = ROOT


def test_init_generates_different_private_passwords_and_never_replaces_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scaffold()
    written = dotenv_values(".env")
    assert len({written[name] for name in SECRETS}) == len(SECRETS)
    assert Path(".env").stat().st_mode & 0o777 == 0o600
    assert scaffold() == []
    assert dotenv_values(".env") == written


def test_init_adds_to_what_the_user_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".env").write_text("COVEY_REDIS_PASSWORD=\nCOVEY_API_KEY=mine")
    Path("covey.toml").write_text("slots = 5")
    scaffold()
    written = dotenv_values(".env")
    assert written["COVEY_API_KEY"] == "mine"
    assert all(written[name] for name in SECRETS)
    assert Path("covey.toml").read_text() == "slots = 5"


def compose_config(home):
    has_plugin = shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    assert has_plugin or shutil.which("docker-compose"), "this test needs Docker Compose, though no Docker engine"
    compose = ["docker", "compose"] if has_plugin else ["docker-compose"]
    shutil.copy(PROJECT / "docker-compose.yml", home.folder)
    command = [*compose, "config", "--format", "json"]
    return subprocess.run(command, cwd=home.folder, env=home.env, capture_output=True, text=True)


@pytest.fixture
def home():
    with Home() as home:
        yield home


@pytest.fixture
def services(home):
    home.run("init")
    done = compose_config(home)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.full
def test_compose_has_no_default_password(home):
    (home.folder / ".env").touch()
    done = compose_config(home)
    assert done.returncode != 0
    assert "covey init" in done.stderr


@pytest.mark.full
def test_compose_publishes_little_checks_everything_and_has_every_pool(services):
    published = {
        name: [port["host_ip"] for port in each["ports"]] for name, each in services.items() if "ports" in each
    }
    assert published == {"router": ["127.0.0.1"], "flower": ["127.0.0.1"]}
    assert {name for name, each in services.items() if "healthcheck" not in each} == {"migrate"}
    assert {each["command"][-1] for each in services.values() if each["command"][1] == "worker"} == standard_pools()
    mounts = [volume for each in services.values() for volume in each.get("volumes", []) if volume["type"] == "bind"]
    assert mounts
    assert all(Path(volume["source"]).exists() for volume in mounts)
    assert all(volume["read_only"] for volume in mounts)


class Containers:
    """Runs services' commands as processes. Only addresses and paths are changed, to places on this machine."""

    def __init__(self, home, services, database_url):
        self.home, self.services, self.database_url = home, services, database_url
        self.ports = {port: str(free_port()) for port in ("8000", "5555", "6379")}

    def start(self, name):
        # Redis has its default port and address in a container.
        command = self._here(self.services[name]["command"])
        command[-1] = command[-1].replace(
            "redis-server -", f"redis-server - --bind 127.0.0.1 --port {self.ports['6379']}"
        )
        return self.home.spawn(program=command, env=self._environment(name))

    def is_healthy(self, name):
        kind, *command = self._here(self.services[name]["healthcheck"]["test"])
        command[0] = command[0].replace("redis-cli", f"redis-cli -p {self.ports['6379']}")
        environment = {**self.home.env, **self._environment(name)}
        done = subprocess.run(
            command, shell=kind == "CMD-SHELL", env=environment, cwd=self.home.folder, capture_output=True
        )
        return done.returncode == 0

    def _here(self, words):
        places = {"0.0.0.0": "127.0.0.1", "$$": "$", "@redis:6379": f"@127.0.0.1:{self.ports['6379']}"}
        for old, new in places.items():
            words = [word.replace(old, new) for word in words]
        for port in ("8000", "5555"):
            here = self.ports[port]
            words = [here if word == port else word.replace(f":{port}/", f":{here}/") for word in words]
        return words

    def _environment(self, name):
        given = self.services[name]["environment"]
        environment = dict(zip(given, self._here(list(given.values())), strict=True))
        for variable in ("HF_HOME", "OLLAMA_HOST"):
            environment.pop(variable, None)
        for volume in self.services[name].get("volumes", []):
            if volume["target"] == given.get("COVEY_AGENTS_DIR"):
                environment["COVEY_AGENTS_DIR"] = volume["source"]
        if "COVEY_DATABASE_URL" in given:
            environment["COVEY_DATABASE_URL"] = self.database_url
        # Containers share no disk.
        environment["COVEY_HOME"] = str(self.home.folder / name)
        return environment | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.full
@pytest.mark.timeout(600)
def test_the_services_commands_make_a_working_fleet(home, services):
    secrets = dotenv_values(home.folder / ".env")
    lasting = [name for name, each in services.items() if "build" in each and name != "migrate"]
    with Postgres() as postgres:
        containers = Containers(home, services, postgres.new_database())
        containers.start("redis")
        wait_until(lambda: containers.is_healthy("redis"), what="redis")
        assert containers.start("migrate").wait(120) == 0, home.logs()
        assert not containers.is_healthy("router")
        running = {name: containers.start(name) for name in lasting}

        def is_healthy(name):
            assert running[name].poll() is None, running[name].output.read_text()
            return containers.is_healthy(name)

        for name in lasting:
            wait_until(lambda name=name: is_healthy(name), timeout=300, what=name)

        with httpx.Client(base_url=f"http://127.0.0.1:{containers.ports['8000']}", timeout=90) as http:
            wait_until(lambda: http.get("/readyz").status_code == 200, timeout=300, what="/readyz")
            request = {"input": "What is the scientific name of the kakapo?"}
            assert http.post("/v1/tasks", json=request).status_code == 401
            http.headers["Authorization"] = f"Bearer {secrets['COVEY_API_KEY']}"
            task = http.post("/v1/tasks?wait=60", json=request).json()
            assert "Strigops" in task["result"]["text"]

            flower, login = f"http://127.0.0.1:{containers.ports['5555']}", ("covey", secrets["COVEY_FLOWER_PASSWORD"])
            wait_until(lambda: task["id"] in http.get(f"{flower}/api/tasks", auth=login).text, what="Flower")

        workers = [process for name, process in running.items() if name.startswith("worker")]
        for worker in workers:
            worker.terminate()
        assert [worker.wait(30) for worker in workers] == [0] * len(standard_pools())
    assert not list(home.folder.rglob("covey.db"))
