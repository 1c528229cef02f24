"""One test for each fault of fakeredis's own TCP server, and for what Celery needs of a broker."""

import selectors
import socket
import threading
from contextlib import ExitStack

import pytest
import redis

from covey.fleet import fakeredis_broker
from covey.fleet.fakeredis_broker import BrokerServer
from tests.servers import wait_until

PASSWORD = "open-sesame"


@pytest.fixture
def server():
    with BrokerServer(0, PASSWORD.encode()) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def connect(server):
    with ExitStack() as stack:

        def connect(password=PASSWORD, **options):
            host, port = server.server_address
            return stack.enter_context(redis.Redis(host, port, password=password, retry=None, **options))

        yield connect


def test_an_idle_connection_sleeps_until_something_happens(connect, monkeypatch):
    timeouts = []

    class Watched(selectors.PollSelector):
        def select(self, timeout=None):
            timeouts.append(timeout)
            return super().select(timeout)

    monkeypatch.setattr(fakeredis_broker, "Selector", Watched)
    with connect().pubsub() as listener:
        listener.subscribe("news")
        assert listener.get_message(timeout=10)["type"] == "subscribe"
        wakings = len(timeouts)
        assert listener.get_message(timeout=0.3) is None
        assert len(timeouts) <= wakings + 2
        connect().publish("news", "hello")
        assert listener.get_message(timeout=10)["data"] == b"hello"
    assert set(timeouts) == {None}


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("password", [None, "wrong"])
def test_nothing_runs_without_the_password(connect, protocol, password):
    with pytest.raises(redis.AuthenticationError):
        connect(password, protocol=protocol).set("key", 1)
    assert connect(protocol=protocol).get("key") is None


def test_commands_sent_behind_a_wrong_password_do_not_run(server, connect):
    with socket.create_connection(server.server_address) as client, client.makefile("rb") as replies:
        client.sendall(b"*2\r\n$4\r\nAUTH\r\n$2\r\nno\r\n*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n")
        assert replies.readline().startswith(b"-WRONGPASS")
        assert replies.readline().startswith(b"-NOAUTH")
    assert connect().get("n") is None


def test_a_dead_clients_blocked_pop_takes_no_message(server, connect):
    doomed = connect().connection_pool.get_connection()
    doomed.send_command("BRPOP", "queue", 0)
    session = wait_until(lambda: next((each for each in server.data.sockets if each._blocked), None))
    doomed.disconnect()
    wait_until(session._client_has_gone)

    producer = connect()
    producer.lpush("queue", "task")
    wait_until(lambda: not session._blocked)
    assert producer.rpop("queue") == b"task"


def test_a_blocked_pop_gets_a_message_pushed_later(server, connect):
    waiting = connect().connection_pool.get_connection()
    waiting.send_command("BRPOP", "queue", 10)
    wait_until(lambda: any(each._blocked for each in server.data.sockets))
    connect().lpush("queue", "task")
    assert waiting.read_response() == [b"queue", b"task"]


def test_a_large_reply_arrives_whole(connect):
    client, value = connect(), bytes(range(256)) * 40_000
    client.set("large", value)
    assert client.get("large") == value


def test_replies_do_not_wait_for_acknowledgements(server, connect):
    with connect().pipeline() as pipeline:
        for _ in range(500):
            pipeline.incr("n")
        assert pipeline.execute() == list(range(1, 501))
    [session] = server.data.sockets
    assert session._client.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_burst_of_connections_waits_to_be_accepted():
    with BrokerServer(0, b"unused") as busy, ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(busy.server_address, timeout=5)) for _ in range(100)]
        assert all(client.getpeername() == busy.server_address for client in clients)


def test_scripts_run_as_kombu_sends_them(connect):
    client = connect()
    # By its hash first: the client loads the script only on an error that begins with NOSCRIPT.
    assert client.register_script("return redis.call('incrby', KEYS[1], ARGV[1])")(["n"], [7]) == 7


def test_a_client_that_speaks_another_protocol_harms_no_other(server, connect):
    with socket.create_connection(server.server_address) as client:
        client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert client.recv(100) == b""
    assert connect().ping()
