import json
from pathlib import Path

import openpyxl
import pytest

from covey.evaluation.cases import read_cases
from covey.evaluation.expectations import Expectation
from covey_toolkit.tabular import BadFile
from tests.paths import ROOT


def read(name, text):
    Path(name).write_text(text)
    return read_cases(Path(name))


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.jsonl", '\n{"input": "Kea?", "expect": "Nestor"}\n', 2),
        ("a.json", '[\n{"request": "Kea?", "expected": "Nestor"}]', 2),
        ("a.json", '{"cases": [\n{"prompt": "Kea?", "expected_output": "Nestor"}]}', 2),
        ("a.json", '{"name": "Birds", "tests": [\n{"prompt": "Kea?", "ideal": "Nestor"}]}', 2),
        ("a.json", '```json\n{"cases": [{"input": "Kea?", "expect": "Nestor"}]}\n```', 2),
        ("a.yaml", "# Birds\n- question: Kea?\n  answer: Nestor\n", 2),
        ("a.yml", "cases:\n  - input: Kea?\n    expect: {contains: Nestor}\n", 2),
        ("a.yaml", "name: Birds\ncases:\n  - input: Kea?\n    expect: [Nestor]\n", 3),
        ("a.yaml", "input: Kea?\nexpect: [Nestor]\n", 1),
        ("a.csv", "Question;Expected answer\r\nKea?;Nestor\r\n", 2),
        ("a.tsv", "input\tanswer\nKea?\tNestor\n", 2),
    ],
)
def test_the_forms_that_people_write_give_the_same_case(name, text, line):
    [case], _ = read(name, text)
    assert (case.line, case.text, case.expectations) == (line, "Kea?", [Expectation("contains", "Nestor")])


def test_a_workbook_is_read_and_its_unused_columns_are_named():
    book = openpyxl.Workbook()
    book.active.append(["Question", "Answer", "Agent", "Author"])
    book.active.append(["How many cranes?", 15, "taxonomy", "Ann"])
    book.save("a.xlsx")
    [case], notes = read_cases(Path("a.xlsx"))
    assert (case.specialist, case.expectations) == ("taxonomy", [Expectation("contains", "15")])
    assert "'Author'" in notes[-1]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"regex": "^a"}, ("pattern", "^a")),
        ({"must_not_contain": "a"}, ("not_contains", "a")),
        ({"expect": {"approved": True}}, ("approved", True)),
        ({"expect": [{"type": "panel"}]}, ("approved", True)),
        ({"assert": [{"type": "equals", "value": "a"}]}, ("equals", "a")),
        ({"path": "data.total", "equals": 0}, ("equals", 0, "data.total")),
        ({"expect": {"path": "data.total", "value": 0}}, ("equals", 0, "data.total")),
        ({"expect": {"type": "json_path", "path": "data.total", "value": 0}}, ("equals", 0, "data.total")),
        ({"expect": {"data.total": 0}}, ("equals", 0, "data.total")),
        ({"expect": {"data": {"matched": {"total": 0}}}}, ("equals", 0, "data.matched.total")),
    ],
)
def test_each_kind_of_expectation_is_read(keys, expected):
    [case], _ = read("a.jsonl", json.dumps({"input": "q", **keys}))
    assert case.expectations == [Expectation(*expected)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"input": "q"}', "no expectation"),
        ('{"input": "q", "expected": " "}', "no expectation"),
        ('{"input": "q", "expected": []}', "expectation"),
        ('{"input": "q", "expected": {}}', "expectation"),
        ('{"input": "q", "expected": {"data": {}}}', "expectation"),
        ('{"input": "q", "expected": "a", "patern": "b"}', "Did you mean 'pattern'"),
        ('{"input": "q", "pattern": "("}', "no regular expression"),
        ('{"input": "q", "path": "data.a"}', "what to expect at data.a"),
        ('{"input": "q", "approved": "maybe"}', "true or false"),
        ('{"input": "q", "expected": "a", "image": "gone.jpg"}', "no photo"),
        ('{"input": "", "expected": "a"}', "empty"),
        ('{"input": "q", "expected": ', "JSON"),
    ],
)
def test_a_bad_row_is_named_with_its_line_and_cause(row, cause):
    with pytest.raises(BadFile, match=f"Line 2: .*{cause}"):
        read("a.jsonl", '{"input": "q", "expected": "a"}\n' + row + "\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("- input: q\n  expected: [a\n", "line 3"), ("", "list of cases"), ("a: [{b: 1}]\nc: [{d: 1}]", "list of cases")],
)
def test_bad_yaml_is_refused(text, cause):
    with pytest.raises(BadFile, match=cause):
        read("a.yaml", text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "specialist: taxonomy\nowner: Ann\ncases:\n- {input: q, expected: a}\n"),
        ("a.json", '{"specialist": "taxonomy", "owner": "Ann", "cases": [{"input": "q", "expected": "a"}]}'),
    ],
)
def test_keys_beside_the_list_are_defaults_of_its_cases(name, text):
    [case], notes = read(name, text)
    assert case.specialist == "taxonomy"
    assert "'owner'" in notes[-1]


def test_the_benchmarks_panel_has_ten_true_and_ten_false_answers():
    cases, _ = read_cases(ROOT / "benchmarks/real_model_data/panel.yaml")
    assert [case.expectations[0].kind for case in cases] == ["equals"] * 10 + ["not_contains"] * 10
