"""Agents for the shared fleet."""

import covey


class Echo(covey.Agent):
    purpose = "Repeats zorbling requests."
    examples = ("zorble this", "please zorble my words")

    def respond(self, ctx):
        if "fail" in ctx.request.text:
            raise covey.TaskFailure("It was told to fail.", code="told_to")
        return covey.Result(text=ctx.request.text, data={"history": [each.content for each in ctx.history()]})


class Sleeper(covey.Agent):
    purpose = "Waits an hour."

    def respond(self, ctx):
        ctx.wait(3600, "It sleeps.")
        return "Awake."


class Payer(covey.Agent):
    purpose = "Pays, and then cannot read the receipt."

    def respond(self, ctx):
        def pay():
            with open(ctx.request.text, "a") as ledger:
                print("paid", file=ledger)
            raise ValueError("No receipt.")

        ctx.step("pay", pay, safe_to_repeat=False)


@covey.tool(needs_approval=True)
def launch(target: str) -> str:
    """Launch something."""
    return f"Launched {target}."


class Launcher(covey.Agent):
    purpose = "Launches rockets."
    tools = (launch,)

    def respond(self, ctx):
        return ctx.tool("launch", target=ctx.request.text)


class Reporter(covey.Agent):
    purpose = "Reports in blocks."

    def respond(self, ctx):
        visits = covey.Series(name="Visits", values=[3, None, -2, 8])
        blocks = [
            covey.Table(title=ctx.request.text, columns=["Site", "Nests"], rows=[[ctx.request.text, None]]),
            covey.Figures(items=[covey.Figure(label="Pairs", value=14, note="up two")]),
            covey.Chart(title="Trend", kind="line", labels=["May", "June", "July", "August"], series=[visits]),
            covey.Chart(labels=["a", "b"], series=[{"values": [1, 2]}, {"name": "New", "values": [2, 5]}]),
        ]
        if ctx.request.images:
            blocks.append(covey.Images(items=[covey.Medium(url=ctx.request.images[0], caption="The site")]))
        return covey.Result(text="To do:\n\n- count again\n- mend the hide", blocks=blocks)


class Quizzer(covey.Agent):
    purpose = "Quizzes."

    def respond(self, ctx):
        """Puts the context's `questions` in turn, or has a child do so."""
        context = ctx.request.context
        if context.get("through_child"):
            return ctx.child("quizzer", "Quiz.", context={**context, "through_child": False}).result
        questions = context.get("questions", ["Which city?"])
        values = [ctx.ask_user(question, context.get("schema")) for question in questions]
        values += [ctx.private[context["reads"]]] if "reads" in context else []
        return covey.Result(text=f"Got {values}.", data=values)
