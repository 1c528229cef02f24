"""`/mcp`, through the official client in both eras of the protocol, and through the conformance suite."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager
from urllib.parse import quote

import httpx
import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.conftest import ROSTER
from tests.fleets import Fleet
from tests.npm import installed
from tests.servers import wait_until

pytestmark = pytest.mark.full
eras = pytest.mark.parametrize("mode", ["auto", "legacy"])
AGENTS = """
import covey

class Tally(covey.Agent):
    purpose = "Counts words."
    output_schema = {"type": "object", "properties": {"words": {"type": "integer"}}, "required": ["words"]}

    def respond(self, ctx):
        ctx.progress("Counting")
        return covey.Result(text="Counted.", output={"words": len(ctx.request.text.split())})

class Simple(covey.Agent):
    name = "test_simple_text"
    purpose = "Answers."

    def respond(self, ctx):
        return "An answer."

class Failing(covey.Agent):
    name = "test_error_handling"
    purpose = "Fails."

    def respond(self, ctx):
        raise covey.TaskFailure("It fails.")

class Progressing(covey.Agent):
    name = "test_tool_with_progress"
    purpose = "Reports progress."

    def respond(self, ctx):
        for stage in "abc":
            ctx.progress(stage)
        return "Done."
"""
SCENARIOS = [
    *("server-initialize", "ping", "tools-list", "tools-call-simple-text", "tools-call-error"),
    *("tools-call-with-progress", "server-sse-multiple-streams", "dns-rebinding-protection"),
]
# The suite calls its tools with no arguments, and a specialist needs a request.
WITH_AN_INPUT = """const send = fetch; globalThis.fetch = (url, options) => {
  const body = options?.body?.includes?.('"tools/call"') && JSON.parse(options.body);
  if (body) body.params.arguments = { input: "Go." };
  return send(url, body ? { ...options, body: JSON.stringify(body) } : options);
};"""


@pytest.fixture(scope="module")
def served():
    fleet = Fleet(COVEY_AGENTS_DIR=ROSTER, COVEY_AGENTS_OFF="image,research,flashcards")
    (fleet.folder / ".covey/agents").mkdir(parents=True)
    (fleet.folder / ".covey/agents/served.py").write_text(AGENTS)
    with fleet:
        yield fleet


@asynccontextmanager
async def connected(fleet, mode="auto", key=None):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=60)
    async with http, Client(streamable_http_client(f"{fleet.url}/mcp", http_client=http), mode=mode) as client:
        yield client


@eras
def test_results_are_typed_and_come_after_their_progress(served, mode):
    progress = []

    async def note(_, __, message):
        progress.append(message)

    async def use():
        async with connected(served, mode) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert tools["tally"].output_schema["required"] == ["words"]
            counted = await client.call_tool("tally", {"input": "one two"}, progress_callback=note)
            assert counted.structured_content == {"words": 2}
            routed = await client.call_tool("auto", {"input": "Tell me about the kea"})
            assert routed.structured_content["specialist"] == "taxonomy"
            for arguments, cause in (({"input": "fail"}, "told_to"), ({}, "empty_input"), ({"input": 1}, "input")):
                failed = await client.call_tool("echo", arguments)
                assert failed.is_error
                assert cause in failed.content[0].text
            with pytest.raises(MCPError, match="no tool"):
                await client.call_tool("nobody", {"input": "x"})

            asked = (await client.call_tool("quizzer", {"input": "Quiz."})).structured_content
            assert (asked["state"], asked["text"]) == ("waiting", "Which city?")
            assert (await client.call_tool("tally", {"input": "Rome", "answers_task": asked["task_id"]})).is_error
            answered = await client.call_tool("quizzer", {"input": "Oslo", "answers_task": asked["task_id"]})
            assert answered.structured_content["data"] == ["Oslo"]

    asyncio.run(use())
    assert any("Counting" in message for message in progress)


@eras
def test_a_cancelled_call_cancels_its_task(served, mode):
    def state():
        return [task["state"] for task in served.http.get("/v1/tasks", params={"q": f"nap {mode}"}).json()["tasks"]]

    async def use():
        async with connected(served, mode) as client:
            calling = asyncio.create_task(client.call_tool("sleeper", {"input": f"nap {mode}"}))
            await asyncio.to_thread(wait_until, lambda: state() == ["waiting"])
            calling.cancel()
            await asyncio.to_thread(wait_until, lambda: state() == ["cancelled"], 20)

    asyncio.run(use())


@pytest.mark.timeout(400)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_conformance_suite_passes(served, scenario):
    """Its later versions need Node.js 22."""
    package = "@modelcontextprotocol/conformance"
    program = installed("mcp-conformance", {package: "0.1.13"}) / package / "dist/index.js"
    command = ["node", "--import", f"data:text/javascript,{quote(WITH_AN_INPUT)}", program, "server"]
    done = subprocess.run(
        [*command, "--url", f"{served.url}/mcp", "--scenario", scenario], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "SUCCESS" in done.stdout


def test_a_key_is_needed_and_limits_the_tools():
    with Fleet(COVEY_AGENTS_DIR=ROSTER, COVEY_AGENTS="echo,sleeper") as fleet:
        made = fleet.run("keys", "create", "--owner", "ann", "--specialists", "echo", "--json")
        key = json.loads(made.stdout)["key"]
        wait_until(lambda: httpx.post(f"{fleet.url}/mcp", json={}).status_code == 401)

        async def use():
            async with connected(fleet, key=key) as client:
                assert [tool.name for tool in (await client.list_tools()).tools] == ["auto", "echo"]
                with pytest.raises(MCPError):
                    await client.call_tool("sleeper", {"input": "nap"})
                return (await client.call_tool("echo", {"input": "hello"})).structured_content["task_id"]

        task_id = asyncio.run(use())
        assert fleet.http.get(f"/v1/tasks/{task_id}", headers={"Authorization": f"Bearer {key}"}).is_success
