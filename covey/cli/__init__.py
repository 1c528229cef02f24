"""The command line. Each module with a `register` adds its commands, and imports what they need only when they run."""

import gc
import importlib
import io
import os
import pkgutil
import sys
from typing import Annotated

import typer

from covey import output
from covey_core.errors import CoveyError


def create_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_covey)
    for found in pkgutil.iter_modules(__path__):
        if register := getattr(importlib.import_module(f"{__name__}.{found.name}"), "register", None):
            register(app)
    return app


def main() -> None:
    # Imports and the checklist make a million lasting objects. At the default, collecting is a fifth of a start.
    gc.set_threshold(50_000, 20, 20)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Answers are not all ASCII, whatever the locale says.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        create_app()(prog_name="covey")
    except CoveyError as error:
        if "--json" in sys.argv:
            output.print_json({"error": {"code": error.code, "message": error.message}})
        output.tell(f"Error: {error.message}")
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains again as it exits.
        sys.exit(1)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"covey {version('covey')}")
        raise typer.Exit


def _covey(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A self-hosted fleet of specialist AI agents. Start with: covey ask "Tell me about the kakapo" """
