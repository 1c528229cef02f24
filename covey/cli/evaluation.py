"""`covey eval`: measuring the router and the judges against labelled data."""

from pathlib import Path
from typing import Annotated, Any

import typer

from covey import output
from covey.cli import remote
from covey.cli.ask import EngineChoice
from covey_core.errors import BadRequest


def register(app: typer.Typer) -> None:
    evaluate = typer.Typer(help="Measure a part of Covey against labelled data.", no_args_is_help=True)
    evaluate.command()(routing)
    evaluate.command()(judge)
    app.add_typer(evaluate, name="eval")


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


def judge(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="In RAGTruth's or LLMBar's form.")],
    judges: Annotated[str | None, typer.Option(help="Seat only these, with commas between.")] = None,
    engine: Annotated[EngineChoice | None, typer.Option(help="`direct` uses no language model.")] = None,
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
