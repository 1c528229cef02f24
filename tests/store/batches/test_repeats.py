import io

from covey_core.api.batches import NewBatch
from covey_core.tasks import Result
from covey_store.batches import batches, files, repeats
from tests.store.tasks.moves import submit


def test_a_repeating_row_counts_and_reads_as_its_first_and_a_later_batch_finds_the_result(store):
    file_id = files.upload(store, "local", "rows.txt", "batch", io.BytesIO(b"a\nb\na"))
    batch_id = store.write(batches.create, "local", NewBatch(input_file_id=file_id, fields=["x"]))
    store.write(batches.accept, batch_id, 3, [], [])
    assert store.write(repeats.add, batch_id, {1: "a", 2: "b"}) == set()
    assert store.write(repeats.add, batch_id, {3: "a"}) == {3}
    result = Result(text="{}", output={"x": 1})
    submit(store, batch_id=batch_id, line=1, result=result)
    submit(store, batch_id=batch_id, line=2)

    assert store.read(batches.describe, "local", batch_id).request_counts.completed == 2
    assert store.read(batches.tasks_after, batch_id, 2, 10)[3].result == result
    assert store.read(repeats.earlier_results, ["a", "b"]) == {"a": result}
