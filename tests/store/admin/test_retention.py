import io

import pytest
import sqlalchemy as sa

from covey_core.api.batches import NewBatch
from covey_core.errors import NotFound
from covey_core.tasks import Budget
from covey_store.admin import keys, retention
from covey_store.batches import batches, files
from covey_store.tables.batches import batches as batch_rows
from covey_store.tables.batches import files as file_rows
from covey_store.tables.tasks import budgets as budget_rows
from covey_store.tables.tasks import tasks
from tests.store.tasks.moves import execute, submit


def test_an_old_batch_goes_whole_with_its_rows_files_and_own_budget(store):
    key = store.write(keys.create, keys.new_secret(), "local", budget=Budget(tokens=5))
    file_id = files.upload(store, "local", "rows.txt", "batch", io.BytesIO(b"Kea"))
    new = NewBatch(input_file_id=file_id, budget=Budget(tokens=9))
    batch_id = store.write(batches.create, "local", new, None, [key.budget_id])
    store.write(batches.accept, batch_id, 1, [], [])
    submit(store, batch_id=batch_id, line=1)
    store.write(batches.start_cancelling, "local", batch_id)
    for _ in ("the row", "the batch"):
        store.write(batches.cancel_rows, batch_id, 10)
    execute(store, tasks.update().values(finished_at=1))
    execute(store, file_rows.update().values(created_at=1))

    assert retention.purge(store, days=30) == 0
    assert list(store.read(batches.tasks_after, batch_id, 0, 10)) == [1]
    assert store.read(files.get, "local", file_id).bytes == 3

    execute(store, batch_rows.update().values(ended_at=1))
    assert retention.purge(store, days=30) == 1
    with pytest.raises(NotFound):
        store.read(batches.get, "local", batch_id)
    assert store.read(lambda connection: connection.scalars(sa.select(file_rows.c.id)).all()) == []
    assert store.read(lambda connection: connection.scalars(sa.select(budget_rows.c.id)).all()) == [key.budget_id]
