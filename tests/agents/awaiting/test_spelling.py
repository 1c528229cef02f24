"""Which async functions are given a context to await, and which the one of release 0.1.0 that blocks."""

import textwrap

import pytest

from covey_agents import user_code
from covey_agents.awaiting.spelling import takes_async_context

MODULE = '''
import asyncio, covey
from asyncio import gather

async def awaiting(context): return await context.tool("a")
async def blocking(context): return context.tool("a")
async def limited(call): return await call
async def get(url): return url
def token(context): return context.private["token"]

class Agent(covey.Agent):
    async def helper(self, ctx): return await ctx.tool("a")

    async def respond(self, ctx):
        """
Not indented."""
'''
AWAITS = [
    "return await ctx.tool('a')",
    "return await self.ask(ctx)",
    "return await super().respond(ctx)",
    "return await covey.structured(ctx, [], {})",
    "return await ctx.memory.recall('a')",
    "return await gather(*(ctx.tool(name) for name in 'ab'))",
    "calls = {name: ctx.tool(name) for name in 'ab'}\nreturn await asyncio.gather(*calls.values())",
    "calls = []\nfor name in 'ab': calls.append(ctx.child(name, ''))\nfor call in calls: await call",
    "async with asyncio.TaskGroup() as group: group.create_task(ctx.tool('a'))",
    "return await asyncio.wait_for(ctx.tool('a'), 5)",
    "async def one(name): return await ctx.tool(name)\nreturn await gather(one('a'))",
    "async def one(call): return await call\nreturn await gather(one(ctx.tool('a')))",
    "return await gather(limited(ctx.tool('a')))",
    "return await awaiting(ctx)",
    "return await self.helper(ctx=ctx)",
    "ctx.progress('Getting.')\nreturn await get(ctx.request.text + token(ctx))",
]
BLOCKS = [
    "return ctx.tool('a')",
    "return ctx.request.text",
    "await get('a')\nreturn self.ask(ctx)",
    "await get('a')\nreturn super().respond(ctx)",
    "return await get(ctx.tool('a'))",
    "urls = ctx.tool('a')\nreturn await gather(*[get(url) for url in urls])",
    "return await asyncio.wait_for(get('a'), ctx.tool('a'))",
    "return await tracker.create_task(ctx.tool('a'))",
    "return await gather(asyncio.to_thread(ctx.tool, 'a'))",
    "return await asyncio.to_thread(self.ask, ctx)",
    "return await blocking(ctx)",
    "return await unknown(ctx)",
    "await get('a')\nreturn ctx.memory.recall('a')",
]


@pytest.mark.parametrize("body", AWAITS + BLOCKS)
def test_the_source_decides(body, tmp_path):
    path = tmp_path / "agent.py"
    path.write_text(MODULE + textwrap.indent(body, " " * 8) + "\n")
    agent = user_code.contents(user_code.reference_to(path))["Agent"](None)
    assert takes_async_context(agent.respond) == (body in AWAITS)


def test_without_source_only_the_annotation_gives_a_context_to_await():
    names = {}
    exec("async def plain(ctx): await ctx.tool('a')\nasync def said(ctx: 'covey.AsyncContext'): pass", names)
    assert not takes_async_context(names["plain"])
    assert takes_async_context(names["said"])
