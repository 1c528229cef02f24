"""`covey stats`, `covey schedules`, `covey experiment` and `covey doctor`: how the fleet is doing."""

from typing import Annotated, Any

import typer

from covey import output
from covey.cli import remote


def register(app: typer.Typer) -> None:
    for command in (stats, schedules, experiment, doctor):
        app.command()(command)


def stats(
    since: Annotated[str, typer.Option(help="A time, or an age such as 30m, 24h or 7d.")] = "24h",
    until: Annotated[str, typer.Option(help="The same; now unless set.")] = "0m",
    as_json: output.Json = False,
) -> None:
    """Counts, times, tokens and cost by agent, and the judges' votes."""
    from covey_core.events import money

    found = remote.fetch("GET", "/v1/stats", params={"since": since, "until": until})
    if as_json:
        output.print_json(found)
        return
    agents = [
        (
            name,
            f"{each['count']:,}",
            *(f"{each[state]:,}" for state in ("succeeded", "failed", "cancelled")),
            each["p50_seconds"],
            each["p95_seconds"],
            f"{each['input_tokens'] + each['output_tokens']:,}",
            money(each["cost"]),
            each["cache_hits"],
        )
        for name, each in found["agents"].items()
    ]
    counts = ["Tasks", "Succeeded", "Failed", "Cancelled"]
    output.print_table(["Agent", *counts, "p50 s", "p95 s", "Tokens", "Cost", "Cache hits"], agents)
    if found["judges"]:
        print()
        judges = found["judges"].items()
        votes = [(name, j["votes"], _percent(j["approval_rate"]), _percent(j["abstention_rate"])) for name, j in judges]
        output.print_table(["Judge", "Heard", "Approved", "Abstained"], votes)
        panel, review = found["panel"], found["review"]
        verdicts = ", ".join(f"{panel[verdict]:,} {verdict}" for verdict in ("approved", "rejected", "undecided"))
        output.show(f"\nPanel: {verdicts}; mean consensus {_percent(panel['mean_consensus'])}.")
        output.show(f"Revision rescued {review['rescued']:,} of {review['rejected_at_first']:,} rejected drafts.")


def schedules(as_json: output.Json = False) -> None:
    """The schedules of the agents' files, each with its last run and its next."""
    found = remote.fetch("GET", "/v1/schedules")["data"]
    keys = ["specialist", "cron", "timezone", "last_run", "last_state", "last_task_id", "next_run"]
    output.print_records(found, keys, as_json)
    for each in found:
        if each["problem"]:
            output.tell(f"The last run of {each['specialist']} was refused: {each['problem']}")


def experiment(as_json: output.Json = False) -> None:
    """Compare the experiment's two modes, with 95% confidence intervals."""
    found = remote.fetch("GET", "/v1/experiment")
    if as_json:
        output.print_json(found)
        return
    rows = [(name, *map(_estimate, each["arms"].values()), each["finding"]) for name, each in found["measures"].items()]
    output.print_table([found["name"], *found["modes"], "Finding"], rows)


def doctor(as_json: output.Json = False) -> None:
    """Check the store, the broker, the workers and the models, and say how to mend what is wrong."""
    from covey.doctor import examine

    findings = []
    for finding in examine():
        findings.append(finding)
        if not as_json:
            output.show(f"{finding.state:8}{finding.part}: {finding.message}")
    is_well = all(finding.state != "failed" for finding in findings)
    if as_json:
        output.print_json({"ok": is_well, "checks": findings})
    raise typer.Exit(0 if is_well else 1)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _estimate(one: dict[str, Any] | None) -> str:
    return f"{one['mean']:.3g} ({one['low']:.3g} to {one['high']:.3g}, n={one['n']})" if one else "-"
