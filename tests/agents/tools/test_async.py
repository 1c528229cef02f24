"""Async tools and agents: which event loop they run on, and what a timeout does to them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import httpx
import pytest
from langchain_core.tools import tool as langchain_tool

from covey_agents.tools.tool import as_tool, tool
from covey_core.errors import ToolError
from covey_core.threads import TimedOut, run_coroutine

NESTED = """
import asyncio, covey

@covey.tool(timeout=20)
async def inner(number: int) -> int:
    await asyncio.sleep(0)
    return number + 1

@covey.tool(timeout=20)
async def outer(ctx, number: int) -> int:
    await asyncio.sleep(0)
    return 10 * ctx.tool("inner", number=number)

class Helper(covey.Agent):
    purpose = "Helps."
    def respond(self, ctx):
        return "helped"

class Nested(covey.Agent):
    purpose = "Makes blocking calls from async code."
    tools = [inner, outer]
    async def respond(self, ctx):
        await asyncio.sleep(0)
        reply = ctx.model(covey.ModelRequest(messages=[covey.Message(role="user", content="Hello")]))
        return [ctx.tool("outer", number=1), reply.text, ctx.child("helper", "Go.").result.text]
"""


@pytest.mark.parametrize("make_tool", [tool, langchain_tool], ids=["covey", "langchain"])
def test_a_shared_async_client_works_on_every_call(scripted, make_tool):
    client = httpx.AsyncClient(base_url=scripted.url, trust_env=False)

    async def status(path: str) -> int:
        """Fetch a path, on a connection that is kept alive."""
        response = await client.get(path)
        return response.status_code

    fetch = as_tool(make_tool(status))
    with ThreadPoolExecutor(3) as threads:
        statuses = list(threads.map(lambda _: fetch.call(None, {"path": "/models"}), range(12)))
    run_coroutine(client.aclose(), 10)
    assert statuses == [200] * 12


@pytest.mark.parametrize("kind", ["plain", "takes ctx", "langchain"])
def test_a_timeout_cancels_the_coroutine(kind):
    cancelled = threading.Event()

    async def hang() -> None:
        """Never return."""
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancelled.set()
            raise

    async def hang_with_context(ctx) -> None:
        await hang()

    if kind == "langchain":
        theirs = langchain_tool(hang)
        theirs.metadata = {"timeout": 1}
        hanging = as_tool(theirs)
    else:
        hanging = tool(timeout=0.3)(hang if kind == "plain" else hang_with_context)
    with pytest.raises(TimedOut):
        hanging.call(Mock(), {})
    assert cancelled.wait(10)


def test_a_tools_own_timeout_error_is_not_taken_for_its_timeout():
    @tool
    async def impatient(ctx) -> None:
        raise TimeoutError("the service is slow")

    with pytest.raises(TimeoutError, match="the service is slow"):
        impatient.call(None, {})


def test_an_async_langchain_tool_reports_bad_arguments():
    @langchain_tool
    async def double(number: int) -> int:
        """Double a number."""
        return 2 * number

    with pytest.raises(ToolError, match="Bad arguments for double"):
        as_tool(double).call(None, {"number": "many"})


def test_async_code_that_has_the_context_may_make_its_blocking_calls(run_task, write_agent, scripted):
    write_agent("nested.py", NESTED)
    scripted.script("Hi.")
    task, _ = run_task("nested", "Go.")
    assert task.result.data == [20, "Hi.", "helped"]
