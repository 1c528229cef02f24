"""`covey photos`: teaching the image specialist, and looking after what it has learned."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from covey import output
from covey.cli import remote
from covey.cli.ask import present, watch
from covey.cli.places import species_named
from covey_core.errors import BadRequest

Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Species or labels.")]
Every = Annotated[bool, typer.Option("--all", help="All that you have taught.")]
_LEARNED = "/v1/photos/learned"


def register(app: typer.Typer) -> None:
    photos = typer.Typer(help="Teach Covey birds from photos, and list, share or forget them.", no_args_is_help=True)
    for command in (learn, correct, share, forget):
        photos.command()(command)
    photos.command("list")(list_learned)
    app.add_typer(photos, name="photos")


def learn(
    folder: Annotated[
        Path | None, typer.Argument(exists=True, file_okay=False, help="With a subfolder for each species.")
    ] = None,
    species: Annotated[
        str | None, typer.Option(help="Fetch photos of these: a file of names, a saved place, or a,b,c.")
    ] = None,
    per_species: Annotated[int, typer.Option(min=1, max=50, help="How many photos to fetch of each.")] = 15,
    shared: Annotated[bool, typer.Option("--shared", help="For every owner. It takes an operator.")] = False,
    as_json: output.Json = False,
) -> None:
    """Learn birds from your photos, or from openly licensed ones. What has been learned already is passed over."""
    from covey.batching import lessons, reporting, sending, watching
    from covey.connection import connect

    if (folder is None) == (species is None):
        raise BadRequest("Give a FOLDER, or --species LIST.")
    taught = lessons.of_folder(folder, species_of) if folder else None
    not_species = _tell_how_read(taught.subfolders) if taught else []
    with connect() as client:
        options: Any = {"specialist": remote.with_role(client, "photo_learner").name, "engine": "direct"}
        if shared:  # Refused now, and not after an hour's learning.
            client.request("PUT", "/v1/photos/sharing", json={"labels": []})
        taught = taught or lessons.of_species(species_named(client, species or "", exact=True), per_species)
        with taught.as_source() as source:
            batch = watching.watch(client, sending.submit(client, source, options, is_identifying=False))
        outcome = lessons.outcome_of(client.batches.results(batch.id))
        if shared:
            client.request("PUT", "/v1/photos/sharing", json={"labels": list(outcome.labels)})
        reporting.report_failures(client, batch)
    if as_json:
        output.print_json({"batch_id": batch.id, **vars(outcome), "not_species": not_species})
    lessons.report(outcome)
    if batch.request_counts.completed < batch.request_counts.total or not outcome.labels:
        raise typer.Exit(1)


@cache
def species_of(folder_name: str) -> str | None:
    from covey_agents.specialists.birds.image.labels import taught_taxon

    taxon = taught_taxon(folder_name)
    return taxon.label if taxon.rank == "species" else None


def _tell_how_read(subfolders: list[str]) -> list[str]:
    """Tell of each name that is not a species' own, and return those that are no one species."""
    from covey_agents.specialists.birds.checklist.spelling import key_of
    from covey_agents.specialists.birds.image.labels import taught_taxon

    not_species = []
    for name in subfolders:
        taxon = taught_taxon(name)
        if taxon.rank != "species":
            some = ", ".join(each.common_name for each in taxon.members[:3])
            why = f"may mean {len(taxon.members)} species, such as {some}" if some else "is no species of the checklist"
            output.tell(f"Note: “{name}” {why}. It is kept as a plain label.")
            not_species.append(name)
        elif key_of(name) != key_of(taxon.label):
            output.tell(f"Note: “{name}” is taken as the {taxon.label}.")
    return not_species


def correct(
    photo: Annotated[str, typer.Argument(help="A file, a link, or the id of the task that identified it.")],
    name: Annotated[str, typer.Argument(help="What it really shows.")],
    number: Annotated[int | None, typer.Option(min=1, help="Which of the task's photos.")] = None,
    as_json: output.Json = False,
) -> None:
    """Say what a photo shows. It is learned at once, and no later learning overrules it."""
    from covey.connection import connect

    with connect() as client:
        if photo.startswith("task_") and not Path(photo).exists():
            result = client.get(photo).result
            found = result.data.get("photos", []) if result and isinstance(result.data, dict) else []
            photos = [each["photo"] for each in found if "photo" in each]
            if not photos or ((number or len(photos) > 1) and not 0 < (number or 0) <= len(photos)):
                raise BadRequest(
                    f"Give --number, from 1 to {len(photos)}." if photos else f"{photo} identified no photo."
                )
            photo = photos[(number or 1) - 1]
        learner = remote.with_role(client, "photo_learner").name
        context = {"learn": name, "correction": True}
        task = watch(client, client.submit(f"This is {name}.", images=[photo], specialist=learner, context=context))
    present(task, as_json)


def list_learned(
    name: Annotated[str | None, typer.Argument(help="List this one's photos, with their credits.")] = None,
    as_json: output.Json = False,
) -> None:
    """What you have taught, and what is shared."""
    if name is None:
        columns = ["label", "photos", "corrections", "encoder", "owner", "shared"]
        output.print_records(remote.fetch("GET", _LEARNED)["data"], columns, as_json)
        return
    found = remote.fetch("GET", f"{_LEARNED}/{quote(_label(name), safe='')}")["data"]
    records = (
        found if as_json else [{"author": None, "licence": None, **each, **(each["credit"] or {})} for each in found]
    )
    output.print_records(records, ["photo", "author", "licence", "is_correction"], as_json)


def share(
    names: Names = None,
    every: Every = False,
    stop: Annotated[bool, typer.Option("--stop", help="Make them private again.")] = False,
) -> None:
    """Let every owner's photos be identified by what you have taught. It takes an operator."""
    changed = remote.fetch("PUT", "/v1/photos/sharing", json={"labels": _labels(names, every), "shared": not stop})
    output.tell(f"{changed['photos']:,} photos are {'private' if stop else 'shared'}.")


def forget(names: Names = None, every: Every = False) -> None:
    """Forget what you have taught of these."""
    labels = _labels(names, every)
    paths = [_LEARNED] if labels is None else [f"{_LEARNED}/{quote(label, safe='')}" for label in labels]
    output.tell(f"Forgot {sum(remote.fetch('DELETE', path)['deleted'] for path in paths):,} photos.")


def _labels(names: list[str] | None, every: bool) -> list[str] | None:
    if bool(names) == every:
        raise BadRequest("Give one or more names, or --all.")
    return list(dict.fromkeys(map(_label, names))) if names else None


def _label(name: str) -> str:
    from covey_agents.specialists.birds.image.labels import taught_taxon

    return taught_taxon(name).label
