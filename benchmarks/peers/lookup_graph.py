"""The benchmarks' workload as a LangGraph graph: model call, tool, model call. Celery and Covey both run this file."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def look_up(key: str) -> str:
    """Look a key up."""
    return f"value of {key}"


def build(checkpointer=None):
    model = ChatOpenAI(model="scripted")
    return create_agent(model, [look_up], system_prompt="Look the key up.", checkpointer=checkpointer)
