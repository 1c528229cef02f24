"""The same run as a DBOS workflow of three async steps, started by a minimal FastAPI route in the same process."""

import os
from contextlib import asynccontextmanager

from dbos import DBOS
from fastapi import FastAPI
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_openai import ChatOpenAI


def look_up(key: str) -> str:
    """Look a key up."""
    return f"value of {key}"


model = ChatOpenAI(model="scripted").bind_tools([look_up])
DBOS(config={"name": "bench", "system_database_url": os.environ["DATABASE"], "log_level": "WARNING"})


@DBOS.step()
async def ask(messages):
    return await model.ainvoke(messages)


@DBOS.step()
async def use_tool(call):
    return ToolMessage(look_up(**call["args"]), tool_call_id=call["id"])


@DBOS.workflow()
async def answer(text):
    messages = [SystemMessage("Look the key up."), HumanMessage(text)]
    while (reply := await ask(messages)).tool_calls:
        messages += [reply, await use_tool(reply.tool_calls[0])]
    return reply.content


@asynccontextmanager
async def lifespan(_):
    DBOS.launch()
    yield


api = FastAPI(lifespan=lifespan)


@api.post("/v1/tasks", status_code=202)
async def submit(body: dict, wait: float = 0):
    handle = await DBOS.start_workflow_async(answer, body["input"])
    return {"id": handle.workflow_id, "result": await handle.get_result() if wait else None}


@api.get("/answers")
def answers():
    return [each.output for each in DBOS.list_workflows(status="SUCCESS", load_input=False)]
