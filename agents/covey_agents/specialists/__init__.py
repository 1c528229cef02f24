"""The built-in specialists: a folder each, holding `agent.yaml`, and `tools.py` if it brings tools."""
