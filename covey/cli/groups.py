"""Command groups that several modules add to."""

import typer

_HELP = {"eval": "Measure a part of Covey against labelled data."}


def group(app: typer.Typer, name: str) -> typer.Typer:
    for added in app.registered_groups:
        if added.name == name and added.typer_instance:
            return added.typer_instance
    made = typer.Typer(help=_HELP[name], no_args_is_help=True)
    app.add_typer(made, name=name)
    return made
