"""The JSON Schema of an agent file, for editors."""

from typing import Any

from covey_agents.definition import Definition


def json_schema() -> dict[str, Any]:
    schema = Definition.model_json_schema()
    keys = schema["properties"]
    keys["$schema"] = {"type": "string"}
    keys["prompt_file"] = {"type": "string", "description": "A file beside this one that holds the system prompt."}
    keys["timeout"] = schema["$defs"]["Limits"]["properties"]["timeout"]
    keys["subagents"]["items"] = {"anyOf": [keys["subagents"]["items"], {"$ref": "#"}]}
    prompted = [{"required": ["system_prompt"]}, {"required": ["prompt_file"]}, {"required": ["graph"]}]
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return head | schema | {"title": "Covey agent", "required": ["name", "description"], "anyOf": prompted}
