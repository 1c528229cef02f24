"""Async agents and tools: the context that they await, running them, and telling them from those that block."""
