"""Fleets whose database is behind a pooler, or whose broker is on a socket or behind TLS."""

import subprocess

import pytest

from tests.conftest import ROSTER
from tests.fleets import Fleet, Home
from tests.servers import PgBouncer, Redis, free_port

pytestmark = pytest.mark.full
AGENTS = {"COVEY_AGENTS_DIR": ROSTER, "COVEY_AGENTS": "echo,quizzer"}


def check_that_it_works(fleet):
    submitted = [fleet.client.submit(f"zorble {number}", specialist="echo") for number in range(30)]
    answers = [fleet.client.wait(task.id, 60).result.text for task in submitted]
    assert answers == [f"zorble {number}" for number in range(30)]
    batch = fleet.client.batches.submit(["zorble one", "zorble two"])
    assert fleet.client.batches.wait(batch.id).request_counts.completed == 2
    assert fleet.client.delete(submitted[0].id).deleted == 1
    assert "Traceback" not in fleet.logs()


@pytest.mark.parametrize("pool_mode", ["session", "transaction"])
def test_a_fleet_works_through_pgbouncer_and_outlasts_its_restart(postgres, pool_mode):
    pooler = PgBouncer(postgres, pool_mode)
    with pooler, Fleet(COVEY_DATABASE_URL=pooler.reroute(postgres.new_database()), **AGENTS) as fleet:
        check_that_it_works(fleet)
        asking = fleet.client.wait(fleet.client.submit("Quiz.", specialist="quizzer").id, 30, until_asked=True)
        pooler.restart()
        fleet.wait_until_ready()
        fleet.client.answer(asking.id, "Oslo")
        assert fleet.client.wait(asking.id, 60).result.data == ["Oslo"]


def test_a_fleet_works_with_redis_on_a_socket(tmp_path_factory):
    path = tmp_path_factory.mktemp("r") / "s"
    broker = Redis("--unixsocket", path)
    with broker, Fleet(COVEY_BROKER_URL=f"unix://:{broker.password}@{path}?db=2", **AGENTS) as fleet:
        check_that_it_works(fleet)


def test_redis_over_tls_is_used_only_with_a_trusted_certificate_of_its_name(tmp_path):
    certificate, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", "/CN=test"]
    make += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(make, check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with Redis(*tls) as broker:
        untrusted = f"rediss://:{broker.password}@127.0.0.1:{port}"
        trusted = f"{untrusted}?ssl_ca_certs={certificate}"
        with Fleet(COVEY_BROKER_URL=trusted, **AGENTS) as fleet:
            check_that_it_works(fleet)
        for url in (untrusted, trusted.replace("127.0.0.1", "localhost")):
            with Home(COVEY_BROKER_URL=url, **AGENTS) as home:
                [line] = home.run("up", "--port", 0, check=False).stderr.splitlines()
                assert "COVEY_BROKER_URL is not trusted" in line
                assert broker.password not in line
