"""`covey eval`: measuring agents, the router and the judges against labelled data."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey import output
from covey.cli import remote
from covey.cli.ask import EngineChoice
from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from covey.client import Client
    from covey.evaluation.cases import Case
    from covey.evaluation.report import Report
    from covey.evaluation.running import RunOptions

_PROGRESS_SECONDS = 10


def register(app: typer.Typer) -> None:
    evaluate = typer.Typer(help="Measure a part of Covey against labelled data.", no_args_is_help=True)
    evaluate.command()(agent)
    evaluate.command()(routing)
    evaluate.command()(judge)
    evaluate.command()(photos)
    app.add_typer(evaluate, name="eval")


def agent(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="JSONL, JSON, YAML, CSV, TSV or XLSX.")],
    specialist: Annotated[str | None, typer.Option(help="For the rows that name none; else they are routed.")] = None,
    engine: Annotated[EngineChoice | None, typer.Option(help="`direct` uses no model; `auto`, if needed.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="As provider:name. Give two to compare them.")] = None,
    agents_dir: Annotated[
        list[Path] | None, typer.Option(exists=True, help="A folder of agents. Give two to compare them.")
    ] = None,
    threshold: Annotated[
        str | None, typer.Option("--threshold", "--fail-under", help="Exit with 1 under this share: 0.9 or 90%.")
    ] = None,
    column: Annotated[str | None, typer.Option(help="The column that holds the requests.")] = None,
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet, by name or number.")] = None,
    encoding: Annotated[str | None, typer.Option(help="A text file's encoding, if it is misread.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="How many requests are under way at once.")] = 4,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds that one request may take.")] = 600,
    as_json: output.Json = False,
) -> None:
    """Run a file of requests and expected answers, and report the share right, tokens, cost and time."""
    from covey.evaluation import report
    from covey.evaluation.cases import read_cases
    from covey.evaluation.fleets import check_choices, connect_for
    from covey.evaluation.running import RunOptions
    from covey_toolkit.tabular import ReadOptions

    least = None if threshold is None else _share(threshold)
    models = model or []
    _check_models(models, engine)
    cases, notes = read_cases(file, ReadOptions(column=column, sheet=sheet, encoding=encoding))
    for note in notes:
        output.tell(f"Note: {note}")
    folders: list[Path | None] = [*agents_dir] if agents_dir else [None]
    reports = []
    for folder in folders:
        with connect_for(folder, models) as client:
            check_choices(client, specialist, models)
            for chosen in models or [""]:
                name = " on ".join(str(part) for part in (folder, chosen) if part) or file.name
                options = RunOptions(specialist, engine.value if engine else None, chosen or None, concurrency, timeout)
                reports.append(_run(client, cases, options, name))
    under = [each for each in reports if least is not None and each.accuracy < least]
    verdict = {"threshold": least, "under_threshold": bool(under)}
    if not as_json:
        report.show(reports)
    elif len(reports) == 1:
        output.print_json({**dict(reports[0]), **verdict})
    else:
        output.print_json({"runs": reports, **(report.changes(*reports) if len(reports) == 2 else {}), **verdict})
    for each in under:
        output.tell(f"{each.name}: {each.right:,} of {each.total:,} right is under the threshold of {threshold}.")
    if under:
        raise typer.Exit(1)


def routing(
    test: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="Columns text and label.")],
    train: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Without it, your agents.")] = None,
    as_json: output.Json = False,
) -> None:
    """Train the router that serves requests, and score it. A test label that is no route counts as out of scope."""
    from covey_agents.loading import load_roster
    from covey_agents.roster import Roster
    from covey_core.settings import get_settings
    from covey_router.routing.evaluation import evaluate, read_labelled, roster_of

    roster = roster_of(read_labelled(train)) if train else Roster(agents=load_roster(get_settings()).specialists)
    report = evaluate(roster, read_labelled(test))
    if as_json:
        output.print_json(report)
        return
    output.show(f"Accuracy {report.accuracy:.1%} on {report.requests:,} requests and {report.routes} routes.")
    if strays := report.out_of_scope:
        kept = f"{report.accuracy_with_refusals:.1%} of the others stay right"
        output.show(f"Refused {strays.refused:.1%} of {strays.requests:,} out-of-scope requests, while {kept}.")
    speed = f"{report.latency_ms_p50} ms a request at p50, {report.batch_per_second:,.0f} a second in batches"
    output.show(f"Trained in {report.training_seconds:.1f} s; {speed}.\n")
    output.print_records([dict(each) for each in report.confusions], ["count", "expected", "got", "example"], False)


def photos(
    train: Annotated[Path, typer.Option(exists=True, file_okay=False, help="A subfolder for each label.")],
    test: Annotated[Path, typer.Option(exists=True, file_okay=False, help="The same, with other photos.")],
    per_label: Annotated[int | None, typer.Option(min=1, help="Learn only the first photos of each label.")] = None,
    untaught: Annotated[float, typer.Option(min=0, max=1, help="Leave this share of the labels unlearned.")] = 0,
    as_json: output.Json = False,
) -> None:
    """Learn one folder of photos and score another. Labels are taken as they are, and nothing is stored."""
    from covey.evaluation.photos import embed_folder, score, taught
    from covey_agents.specialists.birds.image.network import get_photo_encoder
    from covey_agents.specialists.birds.image.reading import WORKING_SIDE
    from covey_agents.specialists.birds.image.settings import ImageSettings
    from covey_toolkit.photos import open_photo

    encoder = get_photo_encoder(ImageSettings.load().encoder)
    learned, tested = (
        embed_folder(folder, lambda data: encoder.embed(open_photo(data, WORKING_SIDE))) for folder in (train, test)
    )
    report = score(taught(learned, per_label, untaught), tested, encoder.name)
    if as_json:
        output.print_json(report)
        return
    output.show(f"Learned {report.labels:,} labels from {report.train_photos:,} photos, with {report.encoder}.")
    if report.top1 is not None:
        right = "" if report.precision is None else f", and {report.precision:.1%} of those rightly"
        output.show(f"Of {report.test_photos:,} photos, the best label is right for {report.top1:.1%}.")
        output.show(f"It names {report.named:.1%}{right}.")
    if report.strangers:
        output.show(
            f"Of {report.strangers:,} photos whose label it has not learned, it names {report.strangers_named:.1%}."
        )


def judge(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="In RAGTruth's or LLMBar's form.")],
    judges: Annotated[str | None, typer.Option(help="Seat only these, with commas between.")] = None,
    engine: Annotated[EngineChoice | None, typer.Option(help="`direct` uses no model; `auto`, if needed.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the file's first records.")] = None,
    as_json: output.Json = False,
) -> None:
    """Run labelled cases through the fleet's panel, as a batch, and score the panel and each judge."""
    from covey.batching.watching import watch
    from covey.connection import connect
    from covey_agents.specialists.judge.labelled import read_labelled, score

    cases = [case for record in read_labelled(file)[:limit] for case in record]
    seated = {"judges": [name.strip() for name in judges.split(",")]} if judges else {}
    rows = [{"input": "Judge this.", "context": case.context | seated} for case in cases]
    options: Any = {"engine": engine}
    with connect() as client:
        reviewer = remote.with_role(client, "reviewer")
        batch = watch(client, client.batches.submit(rows, name=file.name, specialist=reviewer.name, **options))
        tasks = [row.task for row in client.batches.results(batch.id)]
    answered = [task.result for task in tasks if task and task.result]
    if not answered:
        raise BadRequest(next((task.error.message for task in tasks if task and task.error), "No case was judged."))
    verdicts: list[Any] = [task.result.data if task and task.result else {"judges": []} for task in tasks]
    votes = [{judge["name"]: judge["vote"] for judge in each["judges"]} for each in verdicts]
    passed = {"approved": True, "approve": True, "rejected": False, "reject": False}
    scores = {"panel": score(cases, [passed.get(each.get("verdict", "")) for each in verdicts])}
    for name in dict.fromkeys(name for each in votes for name in each):
        scores[name] = score(cases, [passed.get(each.get(name, "")) for each in votes])
    ran = {"engine": answered[0].engine, "model": reviewer.model if answered[0].engine == "model" else None}
    if as_json:
        panel = scores.pop("panel")
        output.print_json({**ran, "failed": len(cases) - len(answered), **panel, "judges": scores})
        return
    output.tell(f"{len(answered):,} of {len(cases):,} cases were judged, on {ran['model'] or 'the direct engine'}.")
    output.print_records([{"judge": k, **v} for k, v in scores.items()], ["judge", *scores["panel"]], False)


def _share(text: str) -> float:
    """A share from 0 to 1, written as 0.9 or 90%."""
    advice = f"--threshold is a share such as 0.9 or 90%, and not {text}."
    try:
        share = float(text.replace("%", "e-2"))
    except ValueError:
        raise BadRequest(advice) from None
    if not 0 <= share <= 1:
        raise BadRequest(advice)
    return share


def _check_models(models: list[str], engine: EngineChoice | None) -> None:
    if models and engine == "direct":
        raise BadRequest("--engine direct uses no model. Leave out one of --model and --engine.")
    for model in models:
        if not all(model.partition(":")):
            raise BadRequest(f"Write --model as provider:name, such as openai:{model.strip(':')}.")


def _run(client: "Client", cases: list["Case"], options: "RunOptions", name: str) -> "Report":
    """Run the cases once, with a line of progress now and then."""
    from covey.evaluation.report import summarise
    from covey.evaluation.running import run_cases

    started = last_told = time.monotonic()
    outcomes = []
    with closing(run_cases(client, cases, options)) as run:
        for outcome in run:
            outcomes.append(outcome)
            if time.monotonic() - last_told > _PROGRESS_SECONDS:
                last_told = time.monotonic()
                output.tell(f"{name}: {len(outcomes):,} of {len(cases):,} done")
    return summarise(name, outcomes, time.monotonic() - started)
