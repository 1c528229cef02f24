import io

import pillow_heif
import pytest
from PIL import Image
from playwright.sync_api import expect

from covey.testing import call, drip, refuse
from tests.paths import ROOT
from tests.servers import wait_until

pytestmark = pytest.mark.full
PHOTO = ROOT / "examples/flamingo.jpg"
HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
HOSTILE += " ![a](http://127.0.0.1:1/a.png) [b](javascript:alert(1))"

WATCH_FOR_SECOND = """new MutationObserver(() => {
  const form = [...document.querySelectorAll(".needs")].find((each) => each.textContent.includes("Second?"));
  if (form) window.wasDisabled ??= form.querySelector("button").disabled;
}).observe(document.body, { childList: true, subtree: true })"""


def upload(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def tasks_of(fleet, page):
    thread = page.url.rpartition("/")[2]
    return fleet.http.get("/v1/tasks", params={"thread_id": thread}).json()["tasks"]


def test_only_examples_that_can_work_are_suggested_and_the_page_says_who_is_signed_in(page, look):
    expect(page.locator("header")).to_contain_text("local (operator)")
    suggested = page.locator(".example small").all_inner_texts()
    assert "taxonomy" in suggested
    assert not {"image", "research"} & set(suggested)  # One needs a photo, and this fleet is offline.
    look(page, "welcome")


def test_conversations_and_drafts_outlast_reloads_and_other_pages(page, fleet, ask):
    box = page.get_by_label("Request", exact=True)
    box.fill("zorble the first one")
    page.get_by_role("button", name="Send").dblclick()
    expect(page.locator(".turn .card")).to_contain_text("zorble the first one")
    assert len(tasks_of(fleet, page)) == 1
    box.fill("half a thought")
    page.get_by_role("link", name="Tasks").click()
    expect(page.get_by_role("heading", name="Tasks")).to_be_visible()
    page.get_by_role("link", name="Ask", exact=True).click()
    expect(box).to_have_value("half a thought")
    page.reload()
    expect(box).to_have_value("half a thought")

    page.get_by_role("link", name="New conversation").click()
    expect(box).to_have_value("")
    expect(ask(page, "zorble another", "echo").locator(".card")).to_contain_text("zorble another")
    page.get_by_role("link", name="zorble the first one").click()
    expect(page.locator(".turn .card")).to_contain_text("zorble the first one")


def test_a_running_answer_is_picked_up_again_and_stop_keeps_its_text_and_usage(page, fleet, ask):
    fleet.model.script(drip("First words " + "more " * 500, interval=0.1))
    turn = ask(page, "Tell me a joke")
    expect(turn).to_contain_text("First words")
    page.reload()
    expect(turn).to_contain_text("First words more")
    page.get_by_role("button", name="Stop").click()
    expect(turn).to_contain_text("Stopped.")
    expect(turn).to_contain_text("First words more")
    page.reload()
    expect(turn).to_contain_text("First words more")
    page.get_by_role("link", name="How it was answered").click()
    expect(page.locator("main")).to_contain_text("and stopped it")
    expect(page.locator("main")).to_contain_text("tokens · cost")


def test_a_bad_file_is_named_the_others_are_kept_and_sending_waits_for_uploads(page, fleet):
    heic = io.BytesIO()
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), "red")).save(heic)
    files = [upload("a.jpg", PHOTO.read_bytes()), upload("notes.jpg", b"no photo"), upload("b.heic", heic.getvalue())]
    page.locator("input[type=file]").set_input_files(files)
    expect(page.locator(".composer .problem")).to_contain_text("notes.jpg was not added")
    expect(page.get_by_alt_text("Attached photo b.heic")).to_have_js_property("naturalWidth", 64)

    held = []
    page.route("**/v1/attachments", lambda route: held.append(route))
    page.locator("input[type=file]").set_input_files(PHOTO)
    page.get_by_label("Specialist").select_option("echo")
    page.get_by_label("Request", exact=True).fill("three photos")
    page.keyboard.press("Enter")
    expect(page.locator(".composer")).to_contain_text("Uploading flamingo.jpg")
    wait_until(lambda: page.evaluate("true") and held)[0].continue_()
    expect(page.locator(".asked img")).to_have_count(3)


def test_a_failed_turn_is_retried_and_a_retry_from_elsewhere_shows(page, fleet, ask):
    fleet.model.script(refuse(401), "Mended here.", refuse(401), "Mended elsewhere.")
    turn = ask(page, "Compose a sonnet", "chat")
    turn.get_by_role("button", name="Retry").dblclick()
    expect(turn).to_contain_text("Mended here.")
    turn = ask(page, "And another", "chat")
    expect(turn.locator(".problem")).to_be_visible()
    fleet.client.retry(tasks_of(fleet, page)[0]["id"])
    expect(turn).to_contain_text("Mended elsewhere.")
    expect(turn.locator(".problem")).to_have_count(0)


def test_questions_are_answered_in_the_conversation(page, fleet, ask, look):
    form = {"type": "object", "properties": {"nights": {"type": "integer"}}, "required": ["nights"]}
    questions = [("Which city?", None), ("Sure?", {"type": "boolean"}), ("How long?", form)]
    fleet.model.script(*(call("ask_user", question=text, schema=schema) for text, schema in questions), "Booked.")
    turn = ask(page, "Book a trip", "clerk")
    turn.get_by_label("Your answer").fill("Oslo")
    look(page, "question")
    turn.get_by_role("button", name="Answer").click()
    turn.get_by_role("button", name="No", exact=True).click()
    turn.get_by_label("nights").fill("many")
    turn.get_by_role("button", name="Answer").click()
    expect(page.locator("#notice")).to_contain_text("does not fit")
    turn.get_by_label("nights").fill("3")
    turn.get_by_role("button", name="Answer").click()
    expect(turn).to_contain_text("Booked.")
    told = [each["content"] for each in fleet.model.requests[-1]["messages"] if each["role"] == "tool"]
    assert told == ["Oslo", "false", '{"nights":3}']


def test_a_half_typed_form_outlasts_a_reload_and_a_slow_double_click_answers_one_question(page, fleet, ask):
    form = {"type": "object", "properties": {"tags": {"type": "array", "items": {"type": "string"}}}}
    questions = [("Tags?", form), ("Name?", None), ("First?", {"type": "boolean"}), ("Second?", {"type": "boolean"})]
    fleet.model.script(*(call("ask_user", question=text, schema=schema) for text, schema in questions), "Filed.")
    turn = ask(page, "File it", "clerk")
    turn.get_by_label("tags").fill("a, b\nc")
    page.reload()
    expect(turn.get_by_label("tags")).to_have_value("a, b\nc")
    turn.get_by_role("button", name="Answer").click()
    expect(turn.get_by_label("Your answer")).to_be_focused()
    page.keyboard.type("Ann\n")
    expect(turn).to_contain_text("First?")
    expect(turn.get_by_role("button", name="Yes")).to_be_enabled()
    page.clock.set_fixed_time(page.evaluate("Date.now()") / 1000)
    page.evaluate(WATCH_FOR_SECOND)
    turn.get_by_role("button", name="Yes").click()
    expect(turn).to_contain_text("Second?")
    assert page.evaluate("window.wasDisabled")
    turn.get_by_role("button", name="No", exact=True).click()
    expect(turn).to_contain_text("Filed.")
    told = [each["content"] for each in fleet.model.requests[-1]["messages"] if each["role"] == "tool"]
    assert told == ['{"tags":["a, b","c"]}', "Ann", "true", "false"]


def test_markdown_and_blocks_are_drawn_and_hostile_text_stays_text(page, fleet, ask, look):
    fleet.model.script(f"1. one\n   - inner\n2. two\n\n5*6*7\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n{HOSTILE}")
    turn = ask(page, HOSTILE, "chat")
    expect(turn).to_contain_text("5*6*7")
    expect(turn.locator("ol > li[value='2']")).to_have_text("two")
    expect(turn.locator("ol ul li")).to_have_text("inner")
    turn = ask(page, HOSTILE, "reporter")
    expect(turn.locator("svg")).to_have_count(2)
    expect(turn.get_by_role("listitem")).to_have_text(["count again", "mend the hide"])
    expect(turn.get_by_role("table")).to_have_count(1)  # In the place of its text form.
    assert page.locator("main img, main script, main a[href^=javascript]").count() == 0
    look(page, "blocks")
    assert page.title() == "Ask · Covey"


def test_the_built_in_specialists_show_their_blocks(page, fleet, look):
    for name, options, sign in [
        ("taxonomy", {"text": "Name all the kiwis"}, "td:text('Apteryx owenii')"),
        ("image", {"images": [PHOTO]}, "img.thumb[src]"),
        (
            "judge",
            {"context": {"answer": "It opened in 1899.", "sources": ["It opened in 1890."]}},
            "td:text('reject')",
        ),
        ("reporter", {"text": "Mere", "images": [PHOTO]}, "figure img[src]"),
        ("flashcards", {"text": "3 cards on penguins"}, ".flashcard"),
    ]:
        task = fleet.client.ask(**options, specialist=name, engine="direct", thread_id=f"the {name}/1")
        page.goto(f"{fleet.url}/#/tasks/{task.id}")
        expect(page.locator("main")).to_contain_text(task.id)
        page.get_by_role("link", name="Its conversation").click()
        expect(page.locator(".turn").locator(sign).first).to_be_visible()
        look(page, name)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download cards.apkg").click()
    assert download.value.path().read_bytes().startswith(b"PK")


def test_documents_are_added_cited_opened_at_the_passage_and_removed(page, fleet, look):
    filler = "".join(f"Section {n}. {'The committee met and adjourned again. ' * 25}\n\n" for n in range(45))
    text = f"{filler}The Otter Dam was finished in 1931.\n\n{filler}"
    page.get_by_role("link", name="Documents").click()
    expect(page.get_by_role("heading", name="Documents")).to_be_visible()
    page.locator("input[type=file]").set_input_files([upload("void.txt", b""), upload("dam #1.txt", text.encode())])
    expect(page.locator("main")).to_contain_text("dam #1.txt was added")
    expect(page.locator("main .problem")).to_contain_text("void.txt was not added")
    look(page, "documents")

    task = fleet.client.ask("When was the Otter Dam finished?", specialist="research", engine="direct")
    page.goto(f"{fleet.url}/#/tasks/{task.id}")
    page.get_by_role("link", name="dam #1.txt").first.click()
    expect(page.locator("mark")).to_contain_text("finished in 1931")
    expect(page.locator("mark")).to_be_in_viewport()
    look(page, "passage")
    page.get_by_role("link", name="Documents").click()
    page.get_by_role("button", name="Remove dam #1.txt").click()
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_role("link", name="dam #1.txt")).to_have_count(0)
