"""The Chat Completions format, which the chat route and batch files share."""
