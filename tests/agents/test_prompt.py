ASKER = """
import covey

class Asker(covey.Agent):
    purpose = "Asks."
    prompt = "Say {input} in {language}, {tone}."

    def respond(self, ctx):
        return self.ask(ctx, tone="kindly")
"""


def test_an_unfilled_variable_is_a_warning_and_other_braces_are_not(write_agent, run_task, scripted):
    prompt = 'Serve {company} in {city}. Keep {"a": 1}, x{3}, {{name}} and ${HOME}.'
    write_agent("a", system_prompt=prompt, variables={"city": "Oslo"})
    scripted.script("Hello.", "Hello.")
    [warning] = run_task("a", "Go.")[0].result.warnings
    assert "{company} has no value" in warning
    assert run_task("a", "Go.", context={"company": "Acme {x}"})[0].result.warnings == []


def test_so_is_one_in_a_python_agents_prompt(write_agent, run_task, scripted):
    write_agent("asker.py", ASKER)
    scripted.script("Hello.")
    [warning] = run_task("asker", "{hello}")[0].result.warnings
    assert "{language} has no value" in warning
