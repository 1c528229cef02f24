"""`covey batch`: a file or a folder of requests."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey import output
from covey.cli.ask import EngineChoice, Private, SchemaFile, context_option, private_option, read_schema
from covey.cli.places import Place, require_place, species_named
from covey.cli.tasks import Force
from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from covey.client import Client
    from covey_core.api.batches import Batch, ResultFormat

BatchId = Annotated[str, typer.Argument(metavar="BATCH_ID")]
Field = Annotated[
    list[str] | None,
    typer.Option(help="A new column, as NAME:TYPE:DESCRIPTION. Types: text, number, integer, bool, date, a|b|c."),
]
Xmp = Annotated[bool, typer.Option("--xmp", help="Write the species into the XMP sidecars of a folder's photos.")]
Out = Annotated[
    Path | None, typer.Option("-o", "--output", help="A .jsonl, .csv, .tsv or .xlsx file; else standard output.")
]


def register(app: typer.Typer) -> None:
    batch = typer.Typer(help="Run many requests from a file or a folder of photos.", no_args_is_help=True)
    batch.command("run", help="Run a file's rows, wait for them, and write the results.")(start)
    batch.command("submit", help="Start a batch, print its id, and do not wait.")(start)
    for command in (status, results, cancel, retry):
        batch.command()(command)
    app.add_typer(batch, name="batch")


def start(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="JSONL, JSON, CSV, TSV, XLSX, text, a folder of photos, or -.")],
    out: Out = None,
    column: Annotated[
        str | None, typer.Option(help="The requests' column: its heading, or a position as 2 or B.")
    ] = None,
    template: Annotated[str | None, typer.Option(help='Makes each request: "What is the status of {Species}?"')] = None,
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet, by name or number.")] = None,
    encoding: Annotated[str | None, typer.Option(help="A text file's encoding, if it is misread.")] = None,
    specialist: Annotated[str | None, typer.Option(help="For the rows that name none.")] = None,
    engine: Annotated[EngineChoice | None, typer.Option(help="`direct` uses no model; `auto`, if needed.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="A budget for the whole batch.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="A budget for the whole batch, in US dollars.")] = None,
    webhook: Annotated[str | None, typer.Option(help="A URL to call when it has ended.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show routes, engines and cost. Run nothing.")] = False,
    as_json: output.Json = False,
    private: Private = None,
    field: Field = None,
    schema: SchemaFile = None,
    sample: Annotated[
        int | None, typer.Option(min=1, max=100, help="Run only this many rows, and project the whole cost and time.")
    ] = None,
    reuse: Annotated[
        bool | None, typer.Option("--reuse/--no-reuse", help="Take unchanged rows' new columns from earlier batches.")
    ] = None,
    header: Annotated[bool | None, typer.Option("--header/--no-header", help="Whether a table has a header.")] = None,
    photo_column: Annotated[str | None, typer.Option(help="The photos' column, beside --column.")] = None,
    specialist_column: Annotated[str | None, typer.Option(help="The specialists' column, beside --column.")] = None,
    row_context: Annotated[str | None, typer.Option("--context", help="For every row, as a JSON object.")] = None,
    place: Place = None,
    species: Annotated[
        str | None, typer.Option(help="The birds that photos may show: a file of names, a saved place, or a,b,c.")
    ] = None,
    xmp: Xmp = False,
) -> None:
    from covey.batching import sending, watching
    from covey.batching.sources import open_source
    from covey.connection import connect, has_fleet
    from covey_toolkit.tabular import BatchLimits, ReadOptions
    from covey_toolkit.tabular.fields import columns_schema

    form = watching.format_of(out)
    waits = context.info_name == "run"
    if out and not waits:
        raise BadRequest("-o is for `covey batch run` and `results`.")
    if out and out.exists() and file.exists() and out.samefile(file):
        raise BadRequest("-o would overwrite the input.")
    if xmp and not (waits and file.is_dir()):
        raise BadRequest("--xmp is for `covey batch run FOLDER`.")
    if place and species:
        raise BadRequest("Give --place or --species, not both.")
    if sample and dry_run:
        raise BadRequest("Give --sample, which runs a few rows, or --dry-run, which runs none.")
    columns = {"column": column, "photo_column": photo_column, "specialist_column": specialist_column}
    reading = ReadOptions(template=template, sheet=sheet, encoding=encoding, header=header, **columns)
    output_schema = read_schema(schema) if schema else None
    if not columns_schema(field, output_schema) and reuse:
        raise BadRequest("--reuse is for a batch with --field or --schema.")
    budget = {"tokens": max_tokens, "cost": max_cost} if max_tokens or max_cost is not None else None
    options: Any = {**dict(reading), "specialist": specialist, "engine": engine, "budget": budget, "webhook": webhook}
    options |= {"fields": field, "output_schema": output_schema, "sample": sample, "reuse": reuse}
    options |= private_option(private) | {"context": context_option(row_context, place=place)}
    with (
        open_source(file, reading, BatchLimits.load()) as source,
        connect(workers=(waits and not dry_run) or source.has_images, prepare=source.has_images) as client,
    ):
        for note in source.notes:
            output.tell(f"Note: {note}")
        if place:
            require_place(client, place)
        if species:
            options["context"] = {**(options["context"] or {}), "species": species_named(client, species)}
        if dry_run:
            found = sending.preview(client, source, options)
            if as_json:
                output.print_json(found)
            else:
                sending.show_preview(found)
            return
        batch = sending.submit(client, source, options)
        if waits:
            batch = watching.watch(client, batch, out)
            _finish(client, batch, out, form, as_json, is_sample=bool(sample), sidecars=file if xmp else None)
            return
    if as_json:
        output.print_json(batch)
    else:
        output.show(batch.id)
    if not has_fleet():
        output.tell(f"No fleet is running. It starts with `covey up`, or: covey batch results {batch.id} --wait")


def status(
    batch_id: Annotated[str | None, typer.Argument(help="Without it, the latest batches.")] = None,
    as_json: output.Json = False,
) -> None:
    """How far a batch has come."""
    from covey.batching.reporting import headline
    from covey.connection import connect

    with connect(workers=False) as client:
        found = [client.batches.get(batch_id)] if batch_id else client.batches.latest()
        summary = client.batches.summary(batch_id) if batch_id and not as_json else None
    if as_json:
        output.print_json(found[0] if batch_id else found)
        return
    output.show("\n".join(f"{headline(each, summary)} ({each.filename})" for each in found) or "There are no batches.")


def results(
    batch_id: BatchId,
    out: Out = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until it has ended.")] = False,
    form: Annotated[str | None, typer.Option("--format", help="jsonl, csv, tsv or xlsx.")] = None,
    as_json: output.Json = False,
    xmp: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Write sidecars into the folder that it ran on.")
    ] = None,
) -> None:
    """Write a batch's results, in the order of its rows. It need not have ended."""
    from covey.batching import watching
    from covey.connection import connect

    chosen = watching.format_of(out, form)
    with connect(workers=wait) as client:
        batch = client.batches.get(batch_id)
        batch = watching.watch(client, batch, out) if wait else batch
        _finish(client, batch, out, chosen, as_json, strict=wait, sidecars=xmp)


def cancel(batch_id: BatchId, as_json: output.Json = False) -> None:
    """Stop a batch. Its answers so far are kept."""
    from covey.batching.reporting import headline
    from covey.connection import connect

    with connect(workers=False) as client:
        batch = client.batches.wait(client.batches.cancel(batch_id).id)
        summary = client.batches.summary(batch_id)
    if as_json:
        output.print_json(batch)
    else:
        output.tell(headline(batch, summary))


def retry(batch_id: BatchId, out: Out = None, as_json: output.Json = False, force: Force = False) -> None:
    """Run a batch's failed rows again, wait for them, and write all the results."""
    from covey.batching import watching
    from covey.connection import connect

    form = watching.format_of(out)
    with connect() as client:
        batch = client.batches.retry(batch_id, force=force)
        _finish(client, watching.watch(client, batch, out), out, form, as_json)


def _finish(
    client: "Client",
    batch: "Batch",
    out: Path | None,
    form: "ResultFormat",
    as_json: bool,
    strict: bool = True,
    is_sample: bool = False,
    sidecars: Path | None = None,
) -> None:
    """Write the results and a summary. Exits with 1 if the batch failed or, when `strict`, any row did."""
    from covey.batching import reporting, watching

    for note in batch.notes:
        output.tell(f"Note: {note}")
    summary = client.batches.summary(batch.id)
    if batch.status != "failed" and (out or not (as_json or is_sample)):
        watching.save(client, batch, out, form)
    if as_json:
        results = {} if out else {"results": list(client.batches.results(batch.id))}
        output.print_json({**batch.model_dump(), "summary": summary, **results})
    elif is_sample:
        reporting.show_rows(client.batches.results(batch.id))
    reporting.report(client, batch, summary)
    if sidecars and batch.status != "failed":
        from covey.batching.folders import read_folder
        from covey.batching.sidecars import write_sidecars

        if not write_sidecars(read_folder(sidecars), client.batches.results(batch.id)):
            raise typer.Exit(1)
    if batch.status == "failed" or (strict and batch.request_counts.completed < batch.request_counts.total):
        raise typer.Exit(1)
