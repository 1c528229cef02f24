"""`make demo`: send requests.jsonl through a real fleet, and show where each request went and what came back.

The fleet has a home of its own and none of your settings, so it adds nothing to your documents and spends nothing.
`PHOTO=file` replaces flamingo.jpg, which is a drawing.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from covey.connection import connect
from covey_core.errors import CoveyError

EXAMPLES = Path(__file__).resolve().parent
PROJECT = EXAMPLES.parent
HOME = PROJECT / ".demo"
COVEY = Path(sys.executable).with_name("covey")
ANSWER_CHARACTERS = 320


def read_requests(photo: str | None) -> list[dict[str, Any]]:
    if photo and not Path(photo).expanduser().is_file():
        sys.exit(f"PHOTO: there is no file {photo}")
    requests = [json.loads(line) for line in (EXAMPLES / "requests.jsonl").read_text(encoding="utf-8").splitlines()]
    for request in requests:
        if "image" in request:
            request["image"] = str(Path(photo or EXAMPLES / request["image"]).expanduser().resolve())
    return requests


def leave_the_users_settings() -> None:
    for name in [name for name in os.environ if name.startswith("COVEY_")]:
        del os.environ[name]
    os.environ.update(COVEY_HOME=str(HOME), COVEY_OFFLINE="1")
    HOME.mkdir(exist_ok=True)
    (HOME / ".gitignore").write_text("*\n")
    os.chdir(HOME)  # Away from .env and covey.toml.


def run_requests(requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The ended tasks, in the order of the requests."""
    batch, answers = HOME / "requests.jsonl", HOME / "answers.jsonl"
    batch.write_text("".join(json.dumps(request) + "\n" for request in requests))
    answers.unlink(missing_ok=True)
    print("Starting a broker, the router and a worker...", file=sys.stderr)
    with connect() as client:

        def covey(*arguments: str | Path) -> int:
            environment = {**os.environ, "COVEY_URL": client.url}
            return subprocess.run([COVEY, *arguments], env=environment, stdout=sys.stderr).returncode

        if covey("docs", "add", PROJECT / "docs"):
            sys.exit(1)
        covey("batch", "run", batch, "-o", answers)
    if not answers.exists():
        sys.exit(1)
    return [json.loads(line)["task"] for line in answers.read_text(encoding="utf-8").splitlines()]


def show(requests: list[dict[str, Any]], tasks: list[dict[str, Any]]) -> None:
    table = Table("Request", "Route", "Answer", show_lines=True)
    for request, task in zip(requests, tasks, strict=True):
        asked = request["input"] + (f" [{Path(request['image']).name}]" if "image" in request else "")
        route = task["route"]
        answer = task["result"]["text"] if task["result"] else f"Failed: {task['error']['message']}"
        if task["result"] and len(answer) > ANSWER_CHARACTERS:
            answer = answer[:ANSWER_CHARACTERS].rsplit(maxsplit=1)[0] + " ..."
        table.add_row(Text(asked), f"{task['specialist']}\n{route['method']}\n{route['confidence']:.0%}", Text(answer))
    Console(width=None if sys.stdout.isatty() else 140).print(table)


def main() -> int:
    requests = read_requests(os.environ.get("PHOTO"))
    covey = f"COVEY_HOME={shlex.quote(os.path.relpath(HOME))} {shlex.quote(os.path.relpath(COVEY))}"
    leave_the_users_settings()
    tasks = run_requests(requests)
    show(requests, tasks)
    print("\nTry these next: ask a question, see how an answer above was made, keep a fleet running.\n")
    print(f'{covey} ask "Which owls are critically endangered?"')
    print(f"{covey} trace {tasks[0]['id']}")
    print(f"{covey} up")
    return 0 if all(task["state"] == "succeeded" for task in tasks) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CoveyError as error:
        sys.exit(error.message)
    except KeyboardInterrupt:
        sys.exit(130)
