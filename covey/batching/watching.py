"""Following a batch in the terminal, and saving its results."""

import sys
import time
from pathlib import Path
from typing import cast, get_args

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from covey import output
from covey.client import Client
from covey.client.batches import pause_for
from covey_core.api.batches import Batch, ResultFormat
from covey_core.errors import BadRequest
from covey_core.events import money

_LINE_SECONDS = 10


def watch(client: Client, batch: Batch, out: Path | None = None) -> Batch:
    """Show progress until the batch ends, and return it. Ctrl-C stops the watching and not the batch."""
    terminal = output.console(stderr=True)
    columns = [BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn()]
    started = time.monotonic()
    last_printed = started
    done_before = _done(batch)
    try:
        with Progress(*columns, console=terminal, disable=not terminal.is_terminal) as progress:
            bar = progress.add_task("checking the file", total=None)
            while True:
                rate = (_done(batch) - done_before) / max(time.monotonic() - started, 0.001)
                state = f"{rate:,.1f} rows/s, {batch.request_counts.failed:,} failed, {money(batch.usage.cost)}"
                if total := batch.request_counts.total:
                    progress.update(bar, total=total, completed=_done(batch), description=state)
                if batch.ended:
                    return batch
                if not terminal.is_terminal and time.monotonic() - last_printed > _LINE_SECONDS:
                    last_printed = time.monotonic()
                    left = f", {(total - _done(batch)) / rate:,.0f} s left" if rate else ""
                    output.tell(f"{_done(batch):,}/{total:,}: {state}{left}")
                time.sleep(pause_for(batch))
                batch = client.batches.get(batch.id)
    except KeyboardInterrupt:
        output.tell("Nothing is lost. The batch goes on whenever a fleet is running.")
        output.tell(f"To pick it up:  covey batch results {batch.id} --wait{f' -o {out}' if out else ''}")
        output.tell(f"To stop it:     covey batch cancel {batch.id}")
        raise typer.Exit(130) from None


def format_of(out: Path | None, asked: str | None = None) -> ResultFormat:
    """The format of the results. It also checks the output path, so call it before any work is done."""
    form = "jsonl"
    if asked:
        form = asked
    elif out and out.suffix:
        form = out.suffix.lower().lstrip(".")
    if form not in get_args(ResultFormat):
        raise BadRequest(f"Results are written as .jsonl, .csv, .tsv or .xlsx, and not as {form}.")
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise BadRequest(f"Cannot write {out}: {'it is a folder' if out.is_dir() else 'its folder does not exist'}.")
    return cast(ResultFormat, form)


def save(client: Client, batch: Batch, out: Path | None, form: ResultFormat) -> None:
    if out is None:
        client.batches.save(batch.id, sys.stdout.buffer, form)
        return
    draft = out.with_name(f".{out.name}.part")  # So that a broken download leaves an earlier file whole.
    try:
        with draft.open("wb") as file:
            client.batches.save(batch.id, file, form)
        draft.replace(out)
    except OSError as error:
        raise BadRequest(f"Cannot write {out}: {error.strerror}. Try: covey batch results {batch.id} -o FILE") from None
    finally:
        draft.unlink(missing_ok=True)
    output.tell(f"Wrote {out}")


def _done(batch: Batch) -> int:
    counts = batch.request_counts
    return counts.completed + counts.failed + counts.cancelled
