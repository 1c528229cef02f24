"""Runs a LangGraph graph unedited. Only `agent` may be imported without importing LangGraph."""
