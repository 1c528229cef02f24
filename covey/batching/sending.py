"""From a checked source to a batch, or to a dry run of one."""

from rich.progress import track

from covey import output
from covey.batching.photos import list_photos, upload_photos
from covey.batching.sources import Source
from covey.client import Client
from covey.client.batches import BatchOptions
from covey_core.api.batches import Batch, Photo, Preview
from covey_core.events import money
from covey_core.settings import get_settings


def submit(client: Client, source: Source, options: BatchOptions, *, is_identifying: bool = True) -> Batch:
    if (
        source.has_images and is_identifying
    ):  # Hours of photos should not go to a classifier that the user would not have chosen.
        for note in preview(client, source, options).notes:
            output.tell(f"Note: {note}")
    terminal = output.console(stderr=True)
    uploads = upload_photos(client.batches, source.photos, get_settings().home / "uploaded-photos")
    is_quiet = not (source.photos and terminal.is_terminal)
    photos = list(track(uploads, "Uploading photos", len(source.photos), console=terminal, disable=is_quiet))
    return client.batches.submit(source.file, name=source.name, **_with_photos(client, options, photos))


def preview(client: Client, source: Source, options: BatchOptions) -> Preview:
    options = _with_photos(client, options, list_photos(source.photos))
    try:
        return client.batches.preview(source.file, name=source.name, **options)
    finally:
        if listing := options.get("photos_file_id"):
            client.request("DELETE", f"/v1/files/{listing}")


def show_preview(found: Preview) -> None:
    rows = []
    for row in found.rows:
        destination = None
        if row.route:
            destination = row.route.specialist
        elif row.error:
            destination = row.error.message
        rows.append((row.line, " ".join(row.input.split())[:60], destination))
    output.print_table(["Line", "Request", "Goes to"], rows)
    print()
    shares = [(each.specialist, f"{each.rows:,}", each.engine, each.model, money(each.cost)) for each in found.shares]
    output.print_table(["Specialist", "Rows", "Engine", "Model", "Roughly"], shares)
    sample = f", judged from {found.sampled} spread through the file" if found.sampled < found.total else ""
    output.tell(f"{found.total:,} rows{sample}. {found.bad_rows:,} cannot be read. Nothing was queued.")
    for message in [*found.notes, *(f"Line {error.line}: {error.message}" for error in found.errors[:10])]:
        output.tell(message)


def _with_photos(client: Client, options: BatchOptions, photos: list[Photo]) -> BatchOptions:
    """Upload the list of photos, and add its id to the options."""
    if not photos:
        return options
    file_id = client.batches.upload([each.model_dump() for each in photos], "photos.jsonl")
    return {**options, "photos_file_id": file_id}
