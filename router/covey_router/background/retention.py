"""Rolling up the counters, and deleting what has grown old."""

import asyncio
import logging

from covey_router.service import Service
from covey_store import metrics
from covey_store.admin import retention
from covey_store.tasks import reply_cache

log = logging.getLogger(__name__)


async def purge_old(service: Service) -> None:
    """Delete expired replies from the cache, and the tasks that are older than the retention period."""
    await service.store.awrite(reply_cache.drop_expired)
    if days := service.settings.retention_days:
        deleted = await asyncio.to_thread(retention.purge, service.store, days)
        log.info("Deleted %d old tasks.", deleted)


async def roll_up_counters(service: Service) -> None:
    """Add the counters that tasks have written to the rollups that reports read."""
    more = await service.store.aread(metrics.has_counters)
    while more:
        more = await service.store.awrite(metrics.roll_up)
