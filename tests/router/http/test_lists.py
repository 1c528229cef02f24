import pytest

from covey_core.errors import NotFound
from covey_store.knowledge import lists


def test_a_list_is_saved_replaced_in_any_letter_case_and_removed(fleet):
    path = "/v1/lists/Côte d'Or/North"
    assert fleet.http.put(path, json={"items": ["a", " b "]}).json() == {"name": "Côte d'Or/North", "size": 2}
    assert fleet.http.get(path).json() == {"items": ["a", "b"]}
    fleet.http.put(path.lower(), json={"items": ["c"]})
    saved = [each for each in fleet.http.get("/v1/lists").json()["data"] if "/" in each["name"]]
    assert saved == [{"name": "côte d'or/north", "size": 1}]
    assert fleet.http.delete(path).json() == {"deleted": 1}
    assert [fleet.http.request(method, path).status_code for method in ("GET", "DELETE")] == [404, 404]


@pytest.mark.parametrize(
    ("name", "items"),
    [("a", []), ("a", [" "]), ("a", ["x" * 201]), ("a", ["x"] * 20_001), ("---", ["x"]), ("n" * 101, ["x"])],
    ids=["empty", "blank item", "long item", "many items", "no letter", "long name"],
)
def test_a_list_past_a_limit_is_refused(fleet, name, items):
    assert fleet.http.put(f"/v1/lists/{name}", json={"items": items}).status_code in (400, 422)


def test_owners_have_their_own_lists(store):
    store.write(lists.save, "one", "Home", ["a"])
    assert store.read(lists.of_owner, "two") == []
    for use in (lists.items_of, lists.remove):
        with pytest.raises(NotFound):
            store.write(use, "two", "Home")
    store.write(lists.save, "two", "home", ["b"])
    assert [store.read(lists.items_of, owner, "Home") for owner in ("one", "two")] == [["a"], ["b"]]
