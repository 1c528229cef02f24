"""What people write by hand: Celery, `create_agent`, ChatOpenAI and Redis results, behind a minimal FastAPI route.

With CHECKPOINTS set to a PostgreSQL URL, LangGraph's checkpointer stores each step.
"""

import os
import threading
from functools import cache

from celery import Celery
from fastapi import FastAPI

celery = Celery("by_hand", broker=os.environ["BROKER"], backend=os.environ["BROKER"])
api = FastAPI()
building = threading.Lock()


@cache
def agent():
    from lookup_graph import build

    checkpointer = None
    if url := os.environ.get("CHECKPOINTS"):
        from langgraph.checkpoint.postgres import PostgresSaver
        from psycopg.rows import dict_row
        from psycopg_pool import ConnectionPool

        options = {"autocommit": True, "row_factory": dict_row}
        checkpointer = PostgresSaver(ConnectionPool(url, max_size=10, kwargs=options, open=True))
    return build(checkpointer)


@celery.task(bind=True, name="answer")
def answer(task, text):
    with building:  # Or every thread of a new worker would open a pool of its own.
        graph = agent()
    state = graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": task.request.id}})
    return state["messages"][-1].content


@api.post("/v1/tasks", status_code=202)
def submit(body: dict, wait: float = 0):
    sent = answer.delay(body["input"])
    return {"id": sent.id, "result": sent.get(timeout=wait) if wait else None}


if __name__ == "__main__":
    if checkpointer := agent().checkpointer:
        checkpointer.setup()
