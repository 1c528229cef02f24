import pytest
from playwright.sync_api import expect

from covey.testing import call, refuse
from tests.paths import ROOT
from tests.servers import wait_until

pytestmark = pytest.mark.full


def test_search_and_filters_are_in_the_address(page, fleet, look):
    wanted = fleet.client.ask("Die Öffnung der blauen Schleuse", specialist="echo")
    fleet.client.ask("Die rote Schleuse", specialist="echo")
    page.get_by_role("link", name="Tasks").click()
    page.get_by_label("Search").fill("SCHLEUSE öffnung")
    page.get_by_label("State").select_option("succeeded")
    expect(page.get_by_role("row")).to_have_count(2)
    page.reload()
    expect(page.get_by_label("State")).to_have_value("succeeded")
    expect(page.get_by_role("row")).to_have_count(2)
    look(page, "tasks")
    page.goto(f"{fleet.url}/#/tasks?q={wanted.id}")
    expect(page.get_by_role("row").last).to_contain_text("blauen")


def test_a_key_or_a_click_decides_only_the_approval_that_it_was_meant_for(page, fleet, look):
    tasks = {name: fleet.client.submit(f"rocket {name}", specialist="launcher") for name in "abcd"}
    wait_until(lambda: all(fleet.client.get(task.id).state == "waiting" for task in tasks.values()))
    page.get_by_role("link", name="Fleet").click()
    form = {name: page.get_by_role("group", name=f"for rocket {name}") for name in "abcde"}
    expect(form["a"]).to_contain_text(" ago")
    look(page, "fleet")

    form["c"].get_by_role("button", name="Approve").focus()
    fleet.client.cancel(tasks["a"].id)
    tasks["e"] = fleet.client.submit("rocket e", specialist="launcher")
    expect(form["a"]).to_contain_text("no longer waiting")
    expect(form["e"]).to_be_visible()
    page.keyboard.press("Enter")
    expect(form["c"]).to_contain_text("approved")
    page.keyboard.press("Enter")

    place = form["d"].bounding_box()["y"] - form["b"].bounding_box()["y"]
    form["b"].get_by_label("target").fill("the moon")
    form["b"].get_by_label("Reason").fill("Nearer.")
    form["b"].get_by_role("button", name="Approve as edited").dblclick()
    expect(form["b"]).to_contain_text("approved")
    assert form["d"].bounding_box()["y"] - form["b"].bounding_box()["y"] == pytest.approx(place, abs=1)
    assert fleet.client.wait(tasks["b"].id).result.text == "Launched the moon."
    assert fleet.client.wait(tasks["c"].id).result.text == "Launched rocket c."
    assert [fleet.client.get(tasks[name].id).state for name in "de"] == ["waiting", "waiting"]

    page.goto(f"{fleet.url}/#/tasks/{tasks['d'].id}")
    expect(page.get_by_role("heading", name="Why it waits")).to_be_visible()
    page.get_by_role("button", name="Refuse").click()
    expect(page.locator("main")).to_contain_text("Did not call launch")
    page.goto(f"{fleet.url}/#/tasks/{tasks['e'].id}")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Cancel the task").click()
    expect(page.locator("main")).to_contain_text("Stopped.")


def test_a_task_is_retried_and_shows_each_prompt_and_reply(page, fleet, look):
    fleet.model.script(call("launch", target="x"), refuse(401), "Mended.")
    page.goto(f"{fleet.url}/#/tasks/{fleet.client.ask('Compose a sonnet about rain').id}")
    page.get_by_role("button", name="Retry").dblclick()
    expect(page.locator("main")).to_contain_text("Mended.")
    step = page.locator(".step", has_text="tokens in").last
    step.locator("summary").click()
    expect(step.locator(".message small")).to_have_text(["system", "user", "assistant", "tool", "reply"])
    expect(step).to_contain_text("Compose a sonnet about rain")
    look(page, "task")


def test_teaching_says_whether_it_worked_and_is_undone(page, fleet, look):
    def teach(task):
        page.goto(f"{fleet.url}/#/tasks/{task.id}")
        expect(page.locator("main")).to_contain_text(task.id)
        page.get_by_label("Should have gone to").select_option("echo")
        page.get_by_role("button", name="Teach", exact=True).click()

    teach(fleet.client.ask("Whose hat is this?", images=[ROOT / "examples/flamingo.jpg"], specialist="reporter"))
    expect(page.locator("main")).to_contain_text("still goes to image")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("main")).to_contain_text("was undone")
    teach(fleet.client.ask("Quibble the wibble for me", specialist="reporter"))
    expect(page.locator("main")).to_contain_text("has learned it")

    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="Routing corrections").click()
    row = page.get_by_role("row").filter(has_text="Quibble")
    expect(row).to_contain_text("echo")
    look(page, "corrections")
    row.get_by_role("button", name="Undo").click()
    expect(row).to_contain_text("undone")
    assert "Quibble" not in fleet.http.get("/v1/corrections").text


def test_the_fleet_page_is_reached_by_keyboard_and_its_chart_and_table_agree(page, fleet):
    fleet.client.ask("Hello", specialist="echo")
    fleet.client.cancel(fleet.client.submit("Go.", specialist="sleeper").id)
    page.get_by_role("link", name="Documents").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("1 (100 slots)")
    page.get_by_label("Period").select_option("24h")
    chart, table = (page.locator("section", has_text=title) for title in ("Tasks ended, by the hour", "By agent"))
    expect(chart).to_be_visible()
    assert page.url.endswith("period=24h")

    def total(card, column):
        return sum(int(text.replace(",", "").replace("–", "0")) for text in card.locator(column).all_text_contents())

    drawn = [total(chart, f"tbody td:nth-child({column})") for column in (2, 3, 4)]
    assert drawn == [total(table, f"tbody td:nth-child({column})") for column in (3, 4, 5)]
    assert drawn[2] > 0


def test_a_rerun_reads_the_thread_as_it_was(page, fleet):
    for text in ("before", "the one", "after"):
        task = fleet.client.ask(text, specialist="reporter" if text == "the one" else "echo", thread_id="rerun")
        if text == "the one":
            page.goto(f"{fleet.url}/#/tasks/{task.id}")
    page.get_by_label("Should have gone to").select_option("echo")
    page.get_by_role("button", name="Teach and rerun").click()
    page.get_by_role("link", name="Open the rerun").click()
    page.get_by_text("Data", exact=True).click()
    expect(page.locator("pre")).to_contain_text("before")
    expect(page.locator("pre")).not_to_contain_text("after")
