"""Taking up edited agent files, overlays and corrections, with no restart and no pause."""

import asyncio
import logging

from covey_core.errors import SetupError
from covey_router.service import Service

log = logging.getLogger(__name__)


async def refresh_snapshot(service: Service) -> None:
    """Make a new routing snapshot if its sources have changed.

    The old one serves until the new one is trained. If the edit is broken, the old roster goes on serving.
    """
    async with service.snapshot_lock:
        sources = await asyncio.to_thread(service.snapshot_sources)
        if sources == service.snapshot_made_from:
            return
        try:
            snapshot = await asyncio.to_thread(service.new_snapshot)
            service.roster_problem = None
        except SetupError as error:
            log.warning("The agents' files were not taken up, and the last good set goes on serving:\n%s", error)
            service.roster_problem = error.message
            # New corrections still count.
            snapshot = await asyncio.to_thread(service.new_snapshot, service.snapshot.roster)
        await asyncio.wrap_future(snapshot.trained)
        service.snapshot = snapshot
        service.snapshot_made_from = sources
