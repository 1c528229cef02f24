"""`covey agents`: the agent files that a fleet started here would load."""

from pathlib import Path
from typing import Annotated

import typer

from covey.cli import output

Where = Annotated[Path | None, typer.Argument(exists=True, help="A further folder of agent files.")]


def register(app: typer.Typer) -> None:
    agents = typer.Typer(help="List and check agent files.", no_args_is_help=True)
    agents.command("list")(list_agents)
    agents.command()(check)
    app.add_typer(agents, name="agents")


def list_agents(path: Where = None, as_json: output.Json = False) -> None:
    """Each agent, with its queue, its tools and the file that it came from."""
    from covey_agents.files import load_roster
    from covey_core.settings import Settings

    agents = list(load_roster(Settings.load(agents_dir=path)).agents.values())
    if as_json:
        output.print_json(agents)
    else:
        rows = [(agent.name, agent.queue, ", ".join(agent.tools), agent.source) for agent in agents]
        output.print_table(["Agent", "Queue", "Tools", "From"], rows)


def check(path: Where = None) -> None:
    """Load the agent files, and say what is wrong with them."""
    from covey_agents.files import load_roster
    from covey_core.settings import Settings

    output.show(f"{len(load_roster(Settings.load(agents_dir=path)).agents)} agents load.")
