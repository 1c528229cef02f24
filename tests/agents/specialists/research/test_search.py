from concurrent.futures import ThreadPoolExecutor

import pytest

from covey_core.errors import NotFound
from covey_store.knowledge.documents import list_documents, remove_document, save_document
from covey_store.knowledge.search import DocumentIndex

NOTES = {
    "herons": "The heron colony at Ashby had 41 occupied nests in April.",
    "van": "The van needs new tyres before the winter.",
    "pump": "Order part ZX-4471 for the pump.",
}


@pytest.fixture
def index(store):
    for name, text in NOTES.items():
        save_document(store, "ada", name, text)
    return DocumentIndex(store)


def best(index, query, owner="ada"):
    return next((passage.text for passage in index.search(owner, query, 1)), None)


def test_a_passage_is_found_by_its_words_or_by_its_meaning(index):
    assert best(index, "ZX-4471") == NOTES["pump"]
    assert best(index, "vehicle maintenance") == NOTES["van"]


def test_without_an_encoder_words_alone_are_used(index, store, configure, tmp_path):
    configure(COVEY_ENCODER=str(tmp_path))
    save_document(store, "ada", "owls", "Barn owls roost in the mill.")
    found = DocumentIndex(store).search("ada", "nesting herons and an owl", 5)
    assert [passage.title for passage in found] == ["herons", "owls"]
    assert found[0].similarity is None


def test_a_document_from_another_encoder_is_found_by_words_until_it_is_added_again(index, store, configure, tmp_path):
    configure(COVEY_ENCODER=str(tmp_path))
    save_document(store, "ada", "owls", "Barn owls roost in the mill.")
    configure(COVEY_ENCODER="Xenova/all-MiniLM-L6-v2")
    assert [(each.title, each.similarity) for each in index.search("ada", "owls", 1)] == [("owls", None)]
    assert save_document(store, "ada", "owls", "Barn owls roost in the mill.").change == "updated"
    assert index.search("ada", "owls", 1)[0].similarity > 0.3


def test_an_update_and_a_removal_count_from_the_next_search(index, store):
    assert best(index, "heron nests") == NOTES["herons"]
    assert save_document(store, "ada", "herons", NOTES["herons"]).change == "unchanged"
    saved = save_document(store, "ada", "herons", "The herons now have 52 nests.")
    assert saved.change == "updated"
    assert best(index, "heron nests") == "The herons now have 52 nests."
    assert best(index, "tyres") == NOTES["van"]
    store.write(remove_document, "ada", saved.id)
    assert "herons" not in [passage.title for passage in index.search("ada", "heron nests", 5)]
    assert [each.name for each in store.read(list_documents, "ada")] == ["pump", "van"]


def test_others_see_a_document_only_while_it_is_shared_and_cannot_remove_it(index, store):
    assert best(index, "herons", "bob") is None
    saved = save_document(store, "ada", "herons", NOTES["herons"], shared=True)
    assert [passage.title for passage in index.search("bob", "herons and tyres", 5)] == ["herons"]
    with pytest.raises(NotFound):
        store.write(remove_document, "bob", saved.id)
    assert save_document(store, "ada", "herons", "Herons left.").shared
    save_document(store, "ada", "herons", "Herons left.", shared=False)
    assert best(index, "herons", "bob") is None


def test_each_thread_finds_what_it_has_just_saved(index, store):
    def save_and_find(n):
        save_document(store, "ada", f"ring{n}", f"Ring R{n}X was fitted.")
        return best(index, f"R{n}X")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(save_and_find, range(12))) == [f"Ring R{n}X was fitted." for n in range(12)]
