"""The fleet behind OpenAI's Chat Completions API."""
