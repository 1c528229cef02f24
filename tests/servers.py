"""Private PostgreSQL, PgBouncer and Redis servers on loopback, for the tests marked `full`, and a proxy that fails.

Each server keeps its port across restarts, and is a context manager that starts it and removes it.
"""

import itertools
import os
import secrets
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=60, what="the condition"):
    """Poll `condition` until it gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return value


class _Server:
    def __init__(self):
        self.port = free_port()
        self.process = None
        self._folder = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Stop the server and delete its files."""
        self.stop()
        if self._folder:
            self._folder.cleanup()
            self._folder = None

    @property
    def folder(self):
        # Not under pytest's tmp_path, which the postgres user may not enter.
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="covey-server-")
        return Path(self._folder.name)

    def restart(self):
        self.stop()
        return self.start()

    def _launch(self, command, answers, **options):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder, **options)

        def ready():
            assert self.process.poll() is None, f"{command[0]} ended:\n{log.read_text()}"
            return answers()

        wait_until(ready, what=command[0])
        return self

    def _end(self, number):
        if self.process:
            self.process.send_signal(number)
            self.process.wait(30)
            self.process = None


def _postgres_folder():
    """Debian keeps the server's programs off PATH, in a folder for each version."""
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: -float(path.parts[-3]))
    assert on_path or debian, "the tests marked `full` need PostgreSQL: apt-get install postgresql"
    return (on_path + debian)[0].parent


class Postgres(_Server):
    """Its data survive `stop` and `restart`."""

    def __init__(self, durable=False):
        super().__init__()
        self._fsync = f"fsync={'on' if durable else 'off'}"
        self._names = (f"test_{number}" for number in itertools.count())

    def url_of(self, database):
        return f"postgresql+psycopg://covey@127.0.0.1:{self.port}/{database}"

    def start(self):
        programs, data = _postgres_folder(), self.folder / "data"
        # PostgreSQL refuses to run as root.
        user = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
        if not data.exists():
            if user:
                shutil.chown(self.folder, "postgres", "postgres")
            create = [programs / "initdb", data, "-U", "covey", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
            subprocess.run(create, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **user)
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories=", self._fsync, "max_connections=300"]
        command = [programs / "postgres", "-D", data, "-p", str(self.port), *(f"--{option}" for option in options)]
        return self._launch(command, self._answers, **user)

    def stop(self):
        """A fast shutdown: open connections are cut."""
        self._end(signal.SIGINT)

    def new_database(self):
        """Create an empty database, and return its URL."""
        name = next(self._names)
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url_of(name)

    def _connect(self):
        import psycopg

        return psycopg.connect(host="127.0.0.1", port=self.port, user="covey", dbname="postgres", autocommit=True)

    def _answers(self):
        import psycopg

        try:
            self._connect().close()
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(_Server):
    """In front of a `Postgres`, with its defaults but for `pool_mode`."""

    def __init__(self, postgres, pool_mode):
        super().__init__()
        self._postgres = postgres
        self._pool_mode = pool_mode

    def reroute(self, url):
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def start(self):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "the tests marked `full` need PgBouncer: apt-get install pgbouncer"
        self.folder.chmod(0o755)
        (self.folder / "users").write_text('"covey" ""')
        lines = ["[databases]", f"* = host=127.0.0.1 port={self._postgres.port}", "[pgbouncer]"]
        lines += ["listen_addr = 127.0.0.1", f"listen_port = {self.port}", "unix_socket_dir =", "auth_type = trust"]
        lines += ["auth_file = users", f"pool_mode = {self._pool_mode}"]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        user = ["-u", "postgres"] if os.geteuid() == 0 else []
        return self._launch([program, *user, "pgbouncer.ini"], self._answers)

    def stop(self):
        self._end(signal.SIGKILL)

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Redis(_Server):
    """It writes nothing to disk: every start is empty. `options` are further ones of the server's."""

    def __init__(self, *options):
        super().__init__()
        self._options = options
        self.password = secrets.token_hex(8)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def start(self):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        assert program, "the tests marked `full` need Redis: apt-get install redis-server"
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self.password, "--save", ""]
        return self._launch([program, *options, *map(str, self._options)], self._answers)

    def stop(self):
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def _answers(self):
        import redis

        try:
            with redis.Redis.from_url(self.url, retry=None) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


class Proxy:
    """A TCP proxy on loopback for the server at `port`, which fails as networks do.

    with Proxy(postgres.port) as proxy:
        url = proxy.reroute(postgres.new_database())
        proxy.go_silent()
    """

    def __init__(self, port):
        self.commits_cut = 0
        self._target = port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self._listener.getsockname()[1]
        self._closed = threading.Event()
        self._silences = 0
        self._silences_new = False
        self._cut = None

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()

    def reroute(self, url):
        """The server's URL, changed to lead through the proxy."""
        return url.replace(f"127.0.0.1:{self._target}", f"127.0.0.1:{self.port}")

    def go_silent(self, *, new_connections=False):
        """The open connections pass nothing on, for good. Both ends stay open, and their bytes are still acknowledged.

        With `new_connections`, so do those that are made before `resume`.
        """
        self._silences_new = new_connections
        self._silences += 1

    def resume(self):
        """Connections that are made from now on work."""
        self._silences_new = False

    def cut_next_commit(self, after=b"", *, arrives=True, then=None):
        """Close the next PostgreSQL connection that commits, having sent `after` since this call. Needs plain text.

        If the COMMIT `arrives`, it takes effect and only its reply is lost. `then` is called just before the closing.
        """
        self._cut = (after, arrives, then)

    def _accept(self):
        with self._listener:
            while not self._closed.is_set():
                if select.select([self._listener], [], [], 0.1)[0]:
                    threading.Thread(target=self._relay, args=(self._listener.accept()[0],), daemon=True).start()

    def _relay(self, client):
        era = None if self._silences_new else self._silences
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self._target)) as server:
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            open_sides, marked = [client, server], None
            while open_sides and not self._closed.is_set():
                for side in select.select(open_sides, [], [], 0.1)[0]:
                    chunk = side.recv(65536)
                    if era != self._silences:
                        if not chunk:
                            open_sides.remove(side)
                        continue
                    if not chunk:
                        return
                    if cut := self._cut:
                        after, arrives, then = cut
                        if side is client and after in chunk:
                            marked = cut
                        if marked is cut and side is (server if arrives else client) and b"COMMIT\0" in chunk:
                            self._cut = None
                            self.commits_cut += 1
                            if then:
                                then()
                            return
                    (server if side is client else client).sendall(chunk)
