import shutil

import openpyxl
import pytest
from playwright.sync_api import expect

from covey.testing import refuse
from tests.drawing import drawn
from tests.paths import ROOT

pytestmark = pytest.mark.full


def choose(page, files, picker=0):
    page.get_by_role("link", name="Batches").click()
    expect(page.get_by_role("heading", name="Batches")).to_be_visible()
    page.locator("input[type=file]").nth(picker).set_input_files(files)
    expect(page.get_by_role("heading", name="New batch")).to_be_visible()


def batches_of(fleet, name):
    return [each for each in fleet.http.get("/v1/batches?limit=100").json()["data"] if each["filename"] == name]


def test_a_batch_is_started_once_shows_its_failed_rows_and_is_retried(page, fleet, tmp_path, look):
    (file := tmp_path / "<b>birds.csv").write_text("Question\nKea\n\nSnow Goose\nTell me a joke\n")
    fleet.model.script(lambda body: refuse(401) if "joke" in body["messages"][-1]["content"] else "A bird.")
    choose(page, file)
    expect(page.locator("main")).to_contain_text("2 to taxonomy")
    page.get_by_role("button", name="Start the batch").dblclick()
    expect(page.get_by_role("button", name="Retry the failures")).to_be_visible()
    page.get_by_role("link", name="1 failed").click()
    expect(page.get_by_role("row")).to_have_count(2)
    expect(page.get_by_role("cell").first).to_have_text("5")
    expect(page.get_by_role("row").last.locator(".problem")).to_be_visible()
    look(page, "batch")

    fleet.model.script("A joke.")
    page.get_by_role("button", name="Retry the failures").dblclick()
    expect(page.locator("main")).to_contain_text("3 of 3 done")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download .csv").click()
    assert "A joke." in download.value.path().read_text()
    assert len(batches_of(fleet, file.name)) == 1


def test_sheet_column_and_fields_are_chosen_from_the_file_and_sampled(page, fleet, tmp_path, look):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "More"])
    book.active.append(["one", "two"])
    tickets = book.create_sheet("Tickets")
    for row in [("Ref", "Body"), *((n, f"My card was charged {n} times") for n in range(12))]:
        tickets.append(row)
    book.save(file := tmp_path / "tickets.xlsx")
    fleet.model.script(lambda _: '{"team": "billing"}')
    choose(page, file)
    expect(page.locator("main .problem")).to_contain_text("under Sheet")
    page.get_by_label("Sheet").select_option("Tickets")
    expect(page.get_by_label("Column", exact=True).locator("option")).to_have_text(["auto", "Ref", "Body"])
    assert "--" not in page.locator("main").inner_text()
    page.get_by_label("Column", exact=True).select_option("Body")
    page.get_by_role("button", name="Add a column").click()
    page.get_by_label("Name of the new column").fill("team")
    page.get_by_label("Type").select_option("choice")
    page.get_by_label("Choices").fill("billing, technical")
    page.get_by_role("button", name="Try 5 rows").click()
    expect(page.get_by_role("cell", name="billing", exact=True)).to_have_count(5)
    expect(page.locator("main")).to_contain_text("All 12 rows would take")

    page.reload()
    expect(page.get_by_label("Column", exact=True)).to_have_value("Body")
    look(page, "new-batch")
    page.get_by_role("button", name="Start the batch").click()
    expect(page.locator("main")).to_contain_text("12 of 12 done")


def test_an_encoding_is_chosen(page, tmp_path):
    (file := tmp_path / "names.csv").write_bytes("Question\nСиница\n".encode("cp1251"))
    choose(page, file)
    page.get_by_label("Encoding").select_option("cp1252")
    expect(page.locator("main")).to_contain_text("Ñèíèöà")
    page.get_by_label("Encoding").select_option("cp1251")
    expect(page.locator("main")).to_contain_text("Синица")


def test_a_stalled_batch_says_why_and_cancel_asks_and_hits_only_its_own(page, fleet, look):
    def submit(name, specialist):
        return fleet.client.batches.submit(["one", "two"], name=f"{name}.jsonl", specialist=specialist)

    for number in range(21):
        submit(f"old-{number}", "echo")
    wanted, other = submit("wanted", "sleeper"), submit("other", "sleeper")
    page.get_by_role("link", name="Batches").click()
    card = page.locator("section.card", has_text="wanted.jsonl")
    expect(card).to_contain_text("2 tasks waiting. It sleeps.")
    card.get_by_role("button", name="Cancel").focus()
    newer = submit("newer", "sleeper")
    expect(page.locator("main")).to_contain_text("newer.jsonl")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Cancel wanted.jsonl")
    look(page, "batches")
    page.keyboard.press("Enter")  # The focus is on the answer that keeps it.
    expect(page.get_by_role("dialog")).to_have_count(0)
    card.get_by_role("button", name="Cancel").dblclick()
    page.get_by_role("button", name="Cancel the batch").click()
    expect(card).to_contain_text("2 cancelled")
    statuses = [fleet.client.batches.get(each.id).status for each in (wanted, other, newer)]
    assert statuses == ["cancelled", "in_progress", "in_progress"]

    page.get_by_role("link", name="Older").click()
    expect(page.get_by_role("link", name="old-0.jsonl")).to_be_visible()
    for each in (other, newer):
        fleet.client.batches.cancel(each.id)


def test_a_folder_is_a_grid_with_the_unsure_first_and_a_correction_is_learned(page, fleet, tmp_path, look):
    (folder := tmp_path / "trip").mkdir()
    shutil.copy(ROOT / "examples/flamingo.jpg", folder)
    (folder / "stripes.jpg").write_bytes(drawn("stripes", 1))
    (folder / "broken.jpg").write_bytes(b"not a photo")
    (folder / "notes.txt").write_text("Wet.")
    choose(page, folder, picker=1)
    expect(page.locator("main")).to_contain_text("1 other file (notes.txt)")
    page.get_by_label("Engine").select_option("direct")
    page.get_by_role("button", name="Start the batch").click()
    expect(page.locator("main h2").first).to_contain_text("Unsure", timeout=120_000)
    tile = page.locator("figure", has_text="stripes.jpg")
    expect(tile.locator("img[src]")).to_be_visible()
    tile.get_by_text("Correct it").click()
    tile.get_by_role("combobox").fill("Zebra Finch")
    page.keyboard.press("Enter")
    expect(tile).to_contain_text("Learned 1 photo", timeout=120_000)
    look(page, "photos")

    page.reload()
    expect(page.locator("section", has_text="Zebra Finch (1)")).to_contain_text("stripes.jpg")
    page.get_by_role("link", name="Failed rows", exact=True).click()
    expect(page.get_by_role("row").last).to_contain_text("trip/broken.jpg")
    assert fleet.http.delete("/v1/photos/learned").json() == {"deleted": 1}
