"""The drill's agents that pay. A payment is a line in a ledger that Covey knows nothing of."""

import os
import time

import covey

VERSION = 0  # Each deploy raises it.


def _write_payment(request: str) -> str:
    with open(os.environ["DRILL_LEDGER"], "a") as ledger:
        ledger.write(f"payment {request.split()[-1]}\n")
    time.sleep(0.4)  # So that faults strike between the effect and the storing of its result.
    return "paid"


@covey.tool(safe_to_repeat=False)
def pay(request: str) -> str:
    """Pay for a request."""
    return _write_payment(request)


@covey.tool(safe_to_repeat=False, needs_approval=True)
def pay_much(request: str) -> str:
    """Pay a large sum for a request."""
    return _write_payment(request)


@covey.tool(needs_approval=True)
def sign(request: str) -> str:
    """Have a person sign a request off."""
    return "signed"


class Teller(covey.Agent):
    purpose = f"Pays as its model says, version {VERSION}."
    system_prompt = f"Pay for the request. This is version {VERSION}."
    tools = (pay, pay_much)


class Clerk(covey.Agent):
    purpose = "Pays by a fixed plan."
    tools = (pay, sign)

    def respond(self, ctx: covey.RunContext) -> str:
        request = ctx.request.text
        kind = request.split()[0]
        if kind == "child-fails":
            child = ctx.child("teller", f"fails for {request}")
            if child.error:
                raise covey.TaskFailure(child.error.message)
        else:
            ctx.step("quote", lambda: "quoted", input=VERSION if kind == "changes-before" else 0)
            ctx.tool("pay", request=request)
            ctx.step("receipt", lambda: "written", input=VERSION if kind == "changes-after" else 0)
            ctx.tool("sign", request=request)
        return f"Done with {request}."
