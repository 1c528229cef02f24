import io

import pytest

from covey_core.api.batches import NewBatch
from covey_core.errors import NotFound
from covey_store.batches import batches, files


def upload(store, purpose="batch", owner="local"):
    return files.upload(store, owner, "rows.txt", purpose, io.BytesIO(b"Kea"))


@pytest.mark.parametrize(("has_batch", "kept"), [(True, [b"Kea"]), (False, [])])
def test_a_deleted_file_keeps_its_bytes_only_while_a_batch_needs_them(store, has_batch, kept):
    file_id = upload(store)
    if has_batch:
        store.write(batches.create, "local", NewBatch(input_file_id=file_id))
    store.write(files.delete, "local", file_id)
    with pytest.raises(NotFound):
        store.read(files.get, "local", file_id)
    assert list(files.chunks(store, file_id)) == kept


@pytest.mark.parametrize(("newest_first", "expected"), [(True, 0), (False, 2)])
def test_a_page_of_files_has_only_the_owners_of_that_purpose_after_the_cursor(store, newest_first, expected):
    ids = sorted(upload(store) for _ in range(3))
    upload(store, purpose="vision")
    upload(store, owner="other")
    page = store.read(files.page, "local", limit=9, after=ids[1], purpose="batch", newest_first=newest_first)
    assert [file.id for file in page] == [ids[expected]]
