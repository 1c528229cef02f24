"""Adding up the figures, and deleting what has grown old."""

import asyncio
import itertools
import logging
from contextlib import suppress

from covey_core.errors import Unavailable
from covey_router.service import Service
from covey_store import metrics
from covey_store.admin import retention
from covey_store.tasks import reply_cache

log = logging.getLogger(__name__)

_FOLD_SECONDS = 5
_PURGE_EVERY = 3600 // _FOLD_SECONDS


async def keep_house(service: Service) -> None:
    for turn in itertools.count():
        with suppress(Unavailable):
            await fold_figures(service)
            if turn % _PURGE_EVERY == 0:
                await service.store.awrite(reply_cache.drop_expired)
                if days := service.settings.retention_days:
                    log.info("Deleted %d old tasks.", await asyncio.to_thread(retention.purge, service.store, days))
        await asyncio.sleep(_FOLD_SECONDS)


async def fold_figures(service: Service) -> None:
    more = await service.store.aread(metrics.has_tallies)
    while more:
        more = await service.store.awrite(metrics.fold)
