import pytest

import covey
from covey.testing import call
from covey_core.blocks import list_in

TOOLS = ["ui_present", "ui_registry_get", "ui_registry_list"]
POINTS = [{"label": "May", "value": 3}, {"label": "June", "value": 4.5}]


def told(scripted):
    return [each["content"] for each in scripted.requests[-1]["messages"] if each["role"] == "tool"]


def test_a_python_agents_blocks_get_a_text_form_in_which_data_stay_data(run_task, write_agent):
    write_agent(
        "a.py",
        """
        import covey

        class A(covey.Agent):
            purpose = "A."

            def respond(self, ctx):
                return covey.Table(columns=["Sum", "Note"], rows=[["5*6*7", "a|b\\n[c](d)"], [1.5, None]])
        """,
    )
    task, _ = run_task("a", "Go.")
    assert task.result.text == "| Sum | Note |\n|---|---|\n| 5\\*6\\*7 | a\\|b \\[c\\](d) |\n| 1.5 |  |"
    assert task.result.blocks[0].text == task.result.text


@pytest.mark.parametrize(
    "make",
    [
        lambda: covey.Table(columns=["a"], rows=[[1, 2]]),
        lambda: covey.Chart(labels=["a"], series=[{"values": [1, 2]}]),
        lambda: covey.Chart(labels=["a"], series=[{"values": [float("nan")]}]),
        lambda: covey.Images(items=[{"url": "javascript:alert(1)"}]),
    ],
)
def test_a_block_that_cannot_be_drawn_is_refused(make):
    with pytest.raises(ValueError, match="validation error"):
        make()


def test_a_model_presents_blocks_as_wingman_spells_them(run_task, write_agent, scripted):
    write_agent("a", tools=TOOLS)
    table = {"columns": [{"key": "n", "label": "Nests", "align": "right"}], "rows": [{"n": 4}], "striped": True}
    scripted.script(
        call("ui_registry_list"),
        call("ui_registry_get", componentId="line_chart"),
        call("ui_present", componentId="line_chart", props={"series": [{"data": POINTS}]}, textFallback="It rose."),
        call("ui_present", componentId="data_table", props=table, layout={"type": "stack"}, uiOnly=True),
        "Here it is.",
    )
    task, _ = run_task("a", "Go.")
    chart, drawn = task.result.blocks
    assert (chart.kind, chart.labels, chart.series[0].values) == ("line", ["May", "June"], [3, 4.5])
    assert (drawn.columns, drawn.rows) == (["Nests"], [[4]])
    assert task.result.text == "Here it is.\n\nIt rose.\n\n| Nests |\n|---|\n| 4 |"
    assert "stat_grid" in told(scripted)[0]
    assert "yLabel" in told(scripted)[1]


def test_a_model_is_told_what_was_not_shown_and_may_answer_with_a_block_alone(run_task, write_agent, scripted):
    write_agent("a", tools=TOOLS)
    scripted.script(
        call("ui_present", componentId="iframe", props={}),
        call("ui_present", componentId="data_table", props={"columns": ["a"], "rows": [{"b": 1}]}),
        call("ui_present", componentId="images", props={"items": [{"url": "https://example.org/?secret"}]}),
        call("ui_present", componentId="images", props={"items": [{"url": "https://example.org/a.png"}]}),
        "",
    )
    task, _ = run_task("a", "Show https://example.org/a.png")
    assert [each.startswith("Error") for each in told(scripted)] == [True, True, True, False]
    assert task.result.text == "- https://example.org/a.png"


def test_a_block_stands_only_for_a_whole_list():
    assert list_in("Two:\n\n- a\n- b\n\nEnd.", "- a", 2) == "- a\n- b"
    assert list_in("Two:\n\n- a\n\nEnd.", "- a", 2) == ""
