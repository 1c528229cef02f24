"""Real fleets for tests: `covey up` in a home of its own, on free ports.

    with Fleet(COVEY_AGENTS="taxonomy") as fleet:
        fleet.http.post("/v1/tasks?wait=30", json={"input": "..."})
        fleet.run("ask", "...", "--json").stdout

`Home` is such a home with nothing running in it, where each command starts its temporary fleet.
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from covey.fleet.home import find_run, read_run
from tests.servers import wait_until

WEBHOOK_SECRET = "whsec_" + "dGVzdHM+" * 4
COVEY = [sys.executable, "-P", "-m", "covey"]
# They take seconds to load in each process, so only their own tests use them.
WITHOUT_TEXT_MODELS = {"COVEY_JUDGE_ENTAILMENT_MODEL": "none", "COVEY_RESEARCH_READER_MODEL": "none"}
_NOT_INHERITED = ("COVEY_", "OPENAI_", "ANTHROPIC_", "OLLAMA_")


class Home:
    """Keyword arguments are environment variables; None leaves one unset. Commands run in the empty `folder`."""

    def __init__(self, **env):
        self._temporary = tempfile.TemporaryDirectory(prefix="covey-")
        self.folder = Path(self._temporary.name).resolve()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        defaults = {"COVEY_HOME": self.folder / "home", "COVEY_OFFLINE": 1, **WITHOUT_TEXT_MODELS}
        env = inherited | defaults | env
        self.env = {name: str(value) for name, value in env.items() if value is not None}
        self.home = Path(self.env["COVEY_HOME"])
        self._spawned = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def run(self, *arguments, check=True, input=None, timeout=150, cwd=None, env=None):
        """Run `covey ARGUMENTS` to its end, and return the `CompletedProcess`."""
        done = subprocess.run(
            [*COVEY, *map(str, arguments)],
            env={**self.env, **(env or {})},
            cwd=cwd or self.folder,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not check or done.returncode == 0, f"covey {arguments} failed:\n{done.stdout}\n{done.stderr}"
        return done

    def spawn(self, *arguments, env=None, program=COVEY):
        """Start `covey ARGUMENTS` in the background. All that it prints goes to the file `process.output`."""
        output = self.folder / f"spawned-{len(self._spawned)}.log"
        with output.open("wb") as file:
            process = subprocess.Popen(
                [*program, *map(str, arguments)],
                env={**self.env, **(env or {})},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        process.output = output
        self._spawned.append(process)
        return process

    def processes(self):
        """Every live process that was started for this home, whoever its parent is now."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get("COVEY_HOME") == self.env["COVEY_HOME"]:
                    found.append(process)
        return found

    def logs(self):
        """The end of every log, for the message of a failed assertion."""
        files = [*sorted(self.folder.glob("spawned-*.log")), *sorted(self.home.glob("logs/*.log"))]
        return "\n".join(f"--- {file.name}\n{file.read_text(errors='replace')[-3000:]}" for file in files)

    def close(self):
        for process in self._spawned:
            process.terminate()
        for process in self._spawned:
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._temporary.cleanup()


class Fleet(Home):
    """`light` means one worker for all queues, which loads its models on first use, and no Flower.

    Positional arguments are further flags of `covey up`. Entering it starts it and waits until it is ready; `stop` and
    `start` keep the home. Children are named broker, router, flower and worker-POOL; a light fleet's one worker is
    worker-all (or worker-POOL if the agents need only one pool), and `worker` names it too.
    """

    def __init__(self, *flags, light=True, **env):
        super().__init__(**env)
        shape = ["--single-worker", "--no-prepare", "--no-flower"] if light else ["--flower-port", 0]
        self.flags = ["--port", 0, *shape, *flags]
        self.process = self.http = self.client = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def start(self):
        from covey.client import Client

        self.process = self.spawn("up", *self.flags)

        def ready():
            assert self.process.poll() is None, f"covey up ended:\n{self.logs()}"
            run = read_run(self.home)
            return run if run and run.ready else None

        run = wait_until(ready, timeout=150, what="covey up")
        self.url, self.flower_url, self.broker_url = run.url, run.flower_url, run.broker_url
        key = self.env.get("COVEY_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)
        self.client = Client(self.url, key)
        return self

    def stop(self, number=signal.SIGTERM):
        """Signal `covey up`, and return its exit status."""
        self._disconnect()
        self.process.send_signal(number)
        return self.process.wait(30)

    def close(self):
        self._disconnect()
        super().close()

    @property
    def pids(self):
        """The living children's process ids, by name."""
        pids = find_run(self.home).children
        workers = [pid for name, pid in pids.items() if name.startswith("worker-")]
        return {**pids, "worker": workers[0]} if len(workers) == 1 else pids

    def kill(self, name, number=signal.SIGKILL):
        """End a child, and wait until `covey up` has started another in its place."""
        old = self.pids[name]
        os.kill(old, number)
        wait_until(lambda: self.pids.get(name, old) != old, what=f"a new {name}")

    def wait_until_ready(self):
        def ready():
            with suppress(httpx.TransportError):
                return self.http.get("/readyz").status_code == 200

        wait_until(ready, what="/readyz")

    def _disconnect(self):
        if self.http:
            self.http.close()
            self.client.close()
            self.http = self.client = None
