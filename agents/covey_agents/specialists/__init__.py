"""The built-in specialists. Each has a folder with an `agent.yaml`, and `registry` lists their code."""
