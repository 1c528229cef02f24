"""`covey keys` and `covey approvals`: who may do what."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from covey import output
from covey.cli import remote
from covey.cli.ask import json_object
from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from covey_store.database import Store

Reason = Annotated[str | None, typer.Option("--reason", "--note", help="For the trace, and for the model.")]


class RoleChoice(StrEnum):
    user = "user"
    operator = "operator"


def register(app: typer.Typer) -> None:
    keys = typer.Typer(help="Make, list and revoke API keys. These work on the database itself.", no_args_is_help=True)
    keys.command()(create)
    keys.command("list")(list_keys)
    keys.command()(revoke)
    app.add_typer(keys, name="keys")
    approvals = typer.Typer(help="Decide on the tool calls that wait for a person.", no_args_is_help=True)
    approvals.command("list")(list_approvals)
    approvals.command()(approve)
    approvals.command()(refuse)
    app.add_typer(approvals, name="approvals")


def create(
    owner: Annotated[
        str, typer.Option(help="Keys of one owner share their tasks. `local` owns all made without a key.")
    ],
    role: RoleChoice = RoleChoice.user,
    specialists: Annotated[str | None, typer.Option(help="Only these, with commas between.")] = None,
    requests_per_minute: Annotated[int | None, typer.Option(min=1)] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, max=10**15, help="For the key's whole life.")] = None,
    max_cost: Annotated[float | None, typer.Option(min=0.000001, help="US dollars, for the key's whole life.")] = None,
    as_json: output.Json = False,
) -> None:
    """Make a key, and print it. It is stored hashed, and cannot be shown again."""
    from covey_agents.loading import load
    from covey_agents.roster import SINGLE
    from covey_core.settings import get_settings
    from covey_core.tasks import Budget
    from covey_store.admin import keys
    from covey_toolkit.text.spelling import suggestion

    if not owner.strip():
        raise BadRequest("--owner is empty.")
    allowed = None if specialists is None else [name.strip() for name in specialists.split(",")]
    known = [*load(get_settings()).roster.specialists, SINGLE] if allowed else []
    for name in set(allowed or ()) - set(known):
        output.tell(f"Warning: no specialist here is named {name}.{suggestion(name, known)}")
    budget = Budget(tokens=max_tokens, cost=max_cost) if max_tokens or max_cost else None
    secret = keys.new_secret()
    with _store() as store:
        is_first = not store.read(keys.any_made)
        kind: keys.Role = "operator" if role == "operator" else "user"
        key = store.write(
            keys.create,
            secret,
            owner.strip(),
            kind,
            specialists=allowed,
            requests_per_minute=requests_per_minute,
            budget=budget,
        )
    if as_json:
        output.print_json({**dict(key), "key": secret})
    else:
        output.show(secret)
    output.tell(f"Made {key.id} for {key.owner}. Keep the key: it cannot be shown again.")
    if is_first and get_settings().api_key is None:
        output.tell(
            "From now on every request needs a key. For your own: covey keys create --owner local --role operator"
        )


def list_keys(as_json: output.Json = False) -> None:
    """Every key's owner, limits and use."""
    from covey_store.admin import keys

    with _store() as store:
        found = [key.model_dump(mode="json") for key in store.read(keys.list_keys)]
    shown = ["id", "owner", "role", "specialists", "requests_per_minute", "tokens", "max_tokens", "cost", "max_cost"]
    output.print_records(found, [*shown, "revoked_at"], as_json)


def revoke(key_id: str) -> None:
    """Refuse a key from now on. Its owner's tasks stay."""
    from covey_store.admin import keys

    with _store() as store:
        store.write(keys.revoke, key_id)
    output.tell(f"Revoked {key_id}.")


def list_approvals(as_json: output.Json = False) -> None:
    """The calls that wait now, with their exact arguments."""
    shown = ["id", "owner", "specialist", "tool", "arguments", "expires_at"]
    output.print_records(remote.fetch("GET", "/v1/approvals")["data"], shown, as_json)


def approve(
    approval_id: str,
    arguments: Annotated[str | None, typer.Option(help="Run it with these instead: all of them, as JSON.")] = None,
    reason: Reason = None,
    as_json: output.Json = False,
) -> None:
    """Let the call run, once."""
    edited = None if arguments is None else json_object(arguments, "--arguments")
    _decide(approval_id, "approve", {"reason": reason, "arguments": edited}, as_json)


def refuse(approval_id: str, reason: Reason = None, as_json: output.Json = False) -> None:
    """Turn the call down. The model is told, and goes on."""
    _decide(approval_id, "refuse", {"reason": reason}, as_json)


def _decide(approval_id: str, verdict: str, decision: dict[str, object], as_json: bool) -> None:
    decided = remote.fetch("POST", f"/v1/approvals/{approval_id}/{verdict}", json=decision)
    if as_json:
        output.print_json(decided)
    else:
        edited = "" if decided["edited_arguments"] is None else ", as edited"
        output.tell(f"{decided['state'].capitalize()}: {decided['tool']}{edited}")


@contextmanager
def _store() -> Iterator["Store"]:
    from covey.fleet.home import make_home
    from covey_core.settings import get_settings
    from covey_store import schema
    from covey_store.database import Store

    settings = get_settings()
    if settings.database_url:
        schema.require_current(settings.store_url)
    elif settings.url:
        raise BadRequest(
            "Keys are kept in the fleet's database. Run this where it runs, without COVEY_URL, "
            "or set COVEY_DATABASE_URL."
        )
    else:
        make_home(settings.home)
        schema.upgrade(settings.store_url)
    with closing(Store(settings.store_url)) as store:
        yield store
