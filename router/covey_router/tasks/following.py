"""Following a task as it runs: its stored events, merged with the text that its model is writing."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass

from covey_core.errors import Unavailable
from covey_core.events import describe
from covey_core.tasks import Event
from covey_router.service import Service
from covey_store.tasks import queries


@dataclass(frozen=True)
class Text:
    """More of what the model is writing."""

    text: str


@dataclass(frozen=True)
class Reset:
    """The text so far is not the answer. It was `cut` by a crash or a failure, or else led to a tool call."""

    cut: bool


def with_description(event: Event) -> Event:
    """The event with its wording as `description`. A field of that name which an agent gave it is kept instead."""
    fields = event.model_extra or {}
    if "description" in fields:
        return event
    return event.model_copy(update={"description": describe(event.type, fields)})


async def follow(
    service: Service, owner: str, task_id: str, after: int = 0, *, earlier_text: bool = True
) -> AsyncGenerator[Event | Text | Reset]:
    """The task's events after `after` until it ends, or the router stops; among them, its text as it is written.

    Events are read a page at a time, as the reader takes them, so a reader that stalls holds one page. Without
    `earlier_text`, the calls that have begun to write by now are left out.
    """
    cursor = _TextCursor(service.listener.drafts.of(task_id))
    left_out = set() if earlier_text else set(cursor.drafts)
    with service.listener.watching(task_id, seen=after) as watch:
        watch.changed = True
        while not service.stopping:
            calls = [call for call in cursor.drafts if call not in left_out]
            page = queries.EventPage([], has_more=False, is_last=False)
            # A call's end is committed before the next one writes, so a read made now can tell if it was cut.
            if watch.changed or (calls and calls[-1] != cursor.call):
                watch.changed = False
                try:
                    page = await service.store.aread(queries.get_event_page, owner, task_id, watch.seen or 0)
                except Unavailable:
                    watch.changed = True
                    await watch.wait()
                    continue
                cursor.finished.update(str(getattr(event, "call", "")) for event in page.events)
            if not page.has_more:  # Until then, a call whose end is on a later page would look cut.
                for piece in cursor.catch_up(calls, ended=page.is_last):
                    yield piece
            for event in page.events:
                watch.seen = event.seq
                yield with_description(event)
            if page.is_last:
                return
            if page.has_more:
                watch.changed = True
            else:
                await watch.wait()


class _TextCursor:
    """How much of a task's live text one reader has been given."""

    def __init__(self, drafts: dict[str, str]) -> None:
        self.drafts = drafts
        self.finished: set[str] = set()
        self.call: str | None = None
        self._sent = 0

    def catch_up(self, calls: list[str], *, ended: bool) -> list[Text | Reset]:
        """The text that the reader lacks, with a `Reset` between calls. A new reader starts at the latest call."""
        pieces: list[Text | Reset] = []
        first = calls.index(self.call) if self.call else -1
        for call in calls[first:]:
            if call != self.call:
                if self.call:
                    pieces.append(Reset(cut=self.call not in self.finished))
                self.call, self._sent = call, 0
            if more := self.drafts[call][self._sent :]:
                pieces.append(Text(more))
                self._sent += len(more)
        if ended and self.call and self.call not in self.finished:
            pieces.append(Reset(cut=True))
        return pieces
