"""Writes this version's database as VERSION.sql.gz, once for each release."""

import gzip
import sqlite3
from importlib.metadata import version
from pathlib import Path

from tests.fleets import Fleet
from tests.servers import wait_until

AGENTS = """
import covey

@covey.tool(needs_approval=True)
def launch() -> str:
    return "Launched."

class Launcher(covey.Agent):
    purpose = "Launches."
    tools = [launch]
    prompt_refinement = True
    def respond(self, ctx):
        return ctx.tool("launch")

class Asker(covey.Agent):
    purpose = "Asks."
    schedules = [{"cron": "@yearly", "input": "Ask."}]
    def respond(self, ctx):
        return ctx.ask_user("Which city?")
"""

if __name__ == "__main__":
    fleet = Fleet()
    (fleet.folder / ".covey/agents").mkdir(parents=True)
    (fleet.folder / ".covey/agents/launcher.py").write_text(AGENTS)
    with fleet:
        client = fleet.client
        client.request("PUT", "/v1/documents", params={"name": "dam.txt"}, content="The dam was finished in 1931.")
        kea = client.ask("Tell me about the kea", thread_id="birds", review=True, budget={"tokens": 100})
        client.ask("When was the dam finished?", specialist="research")
        client.ask("Tell me a joke")
        waiting = [client.submit("Go.", specialist="launcher").id for _ in range(2)]
        wait_until(lambda: all(client.get(each).state == "waiting" for each in waiting))
        client.cancel(waiting[0])
        client.wait(client.submit("Ask.", specialist="asker", private={"user": "ann"}).id, 60, until_asked=True)
        client.submit("Kea", run_at="2999-01-01T00:00:00Z", metadata={"user": "ann"})
        client.request("PUT", "/v1/lists/home", json={"items": ["Nestor notabilis"]})
        client.batches.wait(client.batches.submit(["Kea", "Snow Goose", ""]).id)
        client.batches.add_photo(Path("examples/flamingo.jpg").read_bytes())
        client.request("POST", f"/v1/tasks/{kea.id}/correction", json={"specialist": "research"})
        client.request("POST", "/v1/specialists/launcher/overlay", json={"feedback": "Count down first."})
        client.request("GET", "/v1/stats")
        fleet.run("keys", "create", "--owner", "local", "--max-cost", 5)
        fleet.stop()
        database = sqlite3.connect(fleet.home / "covey.db")
        # Nothing of the machine that made it.
        database.execute("UPDATE tasks SET worker = 'worker'")
        database.execute("UPDATE events SET data = json_set(data, '$.worker', 'worker') WHERE type = 'claimed'")
        dump = "\n".join(database.iterdump()).replace(str(fleet.folder), ".")
    Path(__file__).with_name(f"{version('covey')}.sql.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))
