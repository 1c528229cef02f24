"""The benchmarks' workload as a Covey specialist: model call, tool, model call."""

import covey


@covey.tool
def look_up(key: str) -> str:
    """Look a key up."""
    return f"value of {key}"


class Lookup(covey.Agent):
    purpose = "Looks a key up in the table."
    system_prompt = "Look the key up."
    examples = ("Look up key 17", "What is the value of key 4?", "Find key 230 in the table")
    tools = (look_up,)
