"""One script for the model of the three graphs here. Its reply depends only on the request, so it survives a crash."""

from covey.testing import call, say, together


def reply(request):
    messages = request["messages"]
    if "tools" in request:
        results = [message["content"] for message in messages if message["role"] == "tool"]
        if not results:
            return together(call("look_up_order", order="A"), call("look_up_order", order="B"))
        return call("charge_card", order="A", amount=30) if len(results) == 2 else say(results[-1])
    prompt = messages[-1]["content"]
    return say("owls, wrens" if prompt.startswith("Plan") else f"<{prompt}>")
