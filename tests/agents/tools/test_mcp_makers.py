"""The makers' own MCP servers: everything, filesystem and Playwright. They are installed from npm on first use."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from covey.fleet.ports import is_listening
from covey.testing import call
from covey_store.tasks import approvals
from tests.npm import installed
from tests.servers import free_port, wait_until

pytestmark = pytest.mark.full

PACKAGES = {
    "@modelcontextprotocol/server-everything": "2026.8.31",
    "@modelcontextprotocol/server-filesystem": "2026.8.31",
    "@playwright/mcp": "0.0.83",
}
# server-everything has no setting for its address, and would listen on every interface.
ON_LOOPBACK = """
const { Server } = require("net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) { return listen.call(this, Number(port), "127.0.0.1", ...rest); };
"""


@pytest.fixture(scope="module")
def programs():
    """The folder of the servers' programs, in the user's cache."""
    return installed("mcp", PACKAGES) / ".bin"


@pytest.fixture
def use(run_task, scripted):
    """Have the agent `a` make these calls in turn. Gives what the model was told of each."""

    def run(*calls, **options):
        scripted.script(*calls, "Done.")
        task, _ = run_task("a", "Go.", **options)
        assert task.error is None
        return [each["content"] for each in scripted.requests[-1]["messages"] if each["role"] == "tool"]

    return run


def configure_server(write_agent, name, **entry):
    write_agent("../mcp.json", json.dumps({"mcpServers": {name: entry}}))


@contextmanager
def everything_on(port, programs):
    Path("loopback.cjs").write_text(ON_LOOPBACK)
    command = ["node", "--require", "./loopback.cjs", programs / "mcp-server-everything", "streamableHttp"]
    with subprocess.Popen(command, env={"PATH": os.environ["PATH"], "PORT": str(port)}) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield
        finally:
            server.kill()


def test_everything_gives_each_kind_of_content_and_is_used_again_after_a_restart(programs, use, write_agent):
    port = free_port()
    configure_server(write_agent, "all", type="streamableHttp", url=f"http://127.0.0.1:{port}/mcp")
    write_agent("a", tools=["mcp:all"])
    with everything_on(port, programs):
        image, resource, links = use(
            call("all__get-tiny-image"),
            call("all__get-resource-reference", resourceType="Text", resourceId=1),
            call("all__get-resource-links", count=1),
        )
    assert "[Attached image: att_" in image
    assert "This is a plaintext resource" in resource
    assert "demo://resource/" in links
    with everything_on(port, programs):
        assert use(call("all__echo", message="again")) == ["Echo: again"]


def test_filesystem_reads_freely_and_writes_once_approved(programs, bench, scripted, write_agent, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "old").write_text("hook 47")
    program = str(programs / "mcp-server-filesystem")
    configure_server(write_agent, "files", command=program, args=[str(folder)])
    write_agent("a", tools=["mcp:files"], approvals=["mcp:files/write_file"])
    read = call("files__read_text_file", path=str(folder / "old"))
    scripted.script(read, call("files__write_file", path=str(folder / "new"), content="shelf 3"), "Done.")
    task_id = bench.submit("a", "Go.")
    assert bench.deliver() == "waiting"
    assert scripted.requests[-1]["messages"][-1]["content"] == "hook 47"
    assert not (folder / "new").exists()

    [server] = children_with(str(folder))
    server.kill()
    wait_until(lambda: not children_with(str(folder)))
    bench.store.write(approvals.decide, bench.task(task_id).waiting_for.approval_id, True, "local", None)
    assert bench.finish(task_id)[0].result.text == "Done."
    assert (folder / "new").read_text() == "shelf 3"
    [server] = children_with(str(folder))
    server.kill()


def children_with(argument):
    """This process's living children that were given the argument."""
    listed = psutil.process_iter(["ppid", "cmdline"])
    return [each for each in listed if each.info["ppid"] == os.getpid() and argument in (each.info["cmdline"] or ())]


class Page(BaseHTTPRequestHandler):
    """Signs in whoever opens it, and has as its title who was signed in before."""

    def do_GET(self):
        page = f"<title>{self.headers.get('Cookie', 'a stranger')}</title><link rel=icon href=data:,>".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Set-Cookie", "user=ann")
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_):
        pass


def test_two_owners_share_no_browser(programs, use, write_agent, tmp_path):
    chromium = shutil.which("chromium")
    assert chromium, "the tests marked `full` need Chromium: apt-get install chromium"
    output = str(tmp_path / "output")
    arguments = ["--headless", "--isolated", "--executable-path", chromium, "--output-dir", output]
    arguments += ["--no-sandbox"] if os.geteuid() == 0 else []
    configure_server(write_agent, "browser", command=str(programs / "playwright-mcp"), args=arguments, session="task")
    write_agent("a", tools=["browser_control"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        visit = call("browser__browser_navigate", url=f"http://127.0.0.1:{site.server_port}/")
        _, again, screenshot = use(visit, visit, call("browser__browser_take_screenshot"), owner="ann")
        [other] = use(visit, owner="bob")
        site.shutdown()
    assert "user=ann" in again
    assert "[Attached image: att_" in screenshot
    assert "a stranger" in other
    wait_until(lambda: not children_with(output))
