"""Taking up edited agent files, overlays and corrections, with no restart and no pause."""

import asyncio
import logging
from contextlib import suppress

from covey_core.errors import SetupError, Unavailable
from covey_router.service import Service

log = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
_one_at_a_time = asyncio.Lock()


async def keep_snapshot_current(service: Service) -> None:
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        with suppress(Unavailable):
            await refresh_snapshot(service)


async def refresh_snapshot(service: Service) -> None:
    """The old desk serves until the new one is trained, and goes on serving if the edit is broken."""
    async with _one_at_a_time:
        sources = await asyncio.to_thread(service.snapshot_sources)
        if sources == service.snapshot_made_from:
            return
        try:
            snapshot, service.roster_problem = await asyncio.to_thread(service.new_snapshot), None
        except SetupError as error:
            log.warning("The agents' files were not taken up, and the last good set goes on serving:\n%s", error)
            service.roster_problem = error.message
            snapshot = await asyncio.to_thread(
                service.new_snapshot, service.snapshot.roster
            )  # Corrections still count.
        await asyncio.wrap_future(snapshot.trained)
        service.snapshot, service.snapshot_made_from = snapshot, sources
