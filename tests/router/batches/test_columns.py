"""New columns, and the sheet that comes back, from a running fleet."""

import csv
import io
import json
import uuid
from datetime import date, datetime, time

import openpyxl
import pytest

from covey import CoveyError

FIELDS = ["urgent:bool:needs action today", "team:billing|technical", "amount:number", "due:date", "order:text"]
NOTHING = dict.fromkeys(("urgent", "team", "amount", "due", "order"))


@pytest.fixture
def asked(fleet):
    """The rows that the model is sent. It finds nothing in a row that says so, and cannot do one that says `bad`."""
    rows = []

    def fill_in(body):
        row = body["messages"][1]["content"]
        rows.append(row)
        values = {"urgent": True, "team": "billing", "amount": 12.5, "due": "2024-03-01", "order": "123"}
        return json.dumps(NOTHING if "nothing" in row else values | {"team": "sales"} if "bad" in row else values)

    fleet.model.script(fill_in)
    return rows


def run(fleet, rows, form="csv", **options):
    batches = fleet.client.batches
    batch = batches.wait(batches.submit(rows, **options).id, 60)
    saved = io.BytesIO()
    batches.save(batch.id, saved, form)
    sheet = openpyxl.load_workbook(saved).active if form == "xlsx" else saved.getvalue().decode("utf-8-sig")
    return batch, batches.summary(batch.id), sheet


def lines_of(sheet, delimiter=","):
    return list(csv.reader(io.StringIO(sheet), delimiter=delimiter))


def test_a_workbook_comes_back_with_its_types_its_places_and_typed_new_columns(fleet, asked, tmp_path):
    whole = f"Order 123: pay 12.50 by 1 March 2024. {uuid.uuid4().hex}"
    own = [datetime(2024, 1, 2, 3, 4), time(9, 30), 0.1 + 0.2, True, "42", None]
    book = openpyxl.Workbook()
    book.active.title = "Tickets"
    heading = ["at", "opens", "share", "paid", "code", None, "body", "Photo", "Specialist", "notes"]
    for row in (["Open tickets"], [], heading, [*own, whole, "none", "Dr Who"], [], [*own, "Help, it says x"]):
        book.active.append(row)
    book.active["C4"].number_format = "0%"
    book.save(tmp_path / "in.xlsx")

    _, summary, sheet = run(fleet, tmp_path / "in.xlsx", "xlsx", column="body", fields=FIELDS)

    before, after = list(openpyxl.load_workbook(tmp_path / "in.xlsx").active.values), list(sheet.values)
    assert [row[:10] for row in after] == before
    assert (sheet.title, sheet["C4"].number_format) == ("Tickets", "0%")
    assert after[2][10:] == (*NOTHING, "state", "notes (Covey)", "error")
    assert after[3][10:] == (
        True,
        "billing",
        12.5,
        datetime.combine(date(2024, 3, 1), time()),
        "123",
        "succeeded",
        None,
        None,
    )
    assert [name for name in ("amount", "due", "order") if f"{name}: " not in after[5][16]] == []
    assert (summary.answered, summary.with_notes) == (2, 1)
    assert "- urgent: needs action today. true or false." in fleet.model.requests[-1]["messages"][0]["content"]


@pytest.mark.parametrize("top", ["", "sep=;\r\n"])
def test_a_csv_keeps_its_separator_and_its_rows_their_places(fleet, asked, tmp_path, top):
    text = f'{top}id;body\r\n007;"two\r\nlines"\r\n\r\n;\r\n8;nothing\r\n'
    (tmp_path / "in.csv").write_text(text, newline="")
    sheet = run(fleet, tmp_path / "in.csv", column="body", fields=FIELDS)[2]
    assert sheet.startswith(top)
    lines = lines_of(sheet.removeprefix(top), ";")
    assert [line[:3] for line in lines] == [
        ["id", "body", "urgent"],
        ["007", "two\nlines", "true"],
        [],
        [],
        ["8", "nothing", ""],
    ]


def test_a_request_is_paid_for_once_and_the_summary_gives_each_cause(fleet, asked):
    same, bad, blank, new = (f"{word} {uuid.uuid4().hex}" for word in ("same", "bad", "nothing", "new"))
    rows = [same] * 150 + [bad, bad, blank, ""]
    batch, summary, sheet = run(fleet, rows, fields=FIELDS)
    assert [asked.count(each) for each in (same, bad, blank)] == [1, 3, 1]
    assert (batch.request_counts.completed, batch.request_counts.failed) == (151, 3)
    assert summary.unanswered == {"schema_mismatch": 2, "every column empty": 1, "empty_row": 1}
    assert (summary.answered, summary.repeated) == (150, 149)
    lines = lines_of(sheet)
    assert [line[2] for line in lines[1:151]] == ["billing"] * 150
    assert "team: 'sales' is not one of" in lines[152][-1]
    assert sum(row.task.usage.model_calls for row in fleet.client.batches.results(batch.id)) == 5

    asked.clear()
    _, summary, sheet = run(fleet, [new, same, bad], fields=FIELDS)
    assert (sorted(set(asked)), summary.reused, lines_of(sheet)[2][2]) == ([bad, new], 1, "billing")
    for options in ({"fields": FIELDS, "reuse": False}, {"fields": [*FIELDS[:4], "order:text:its id"]}):
        asked.clear()
        run(fleet, [same], **options)
        assert asked == [same]


def test_a_sample_runs_a_few_rows_shows_them_and_projects_the_rest(fleet, asked, tmp_path):
    (tmp_path / "in.csv").write_text("body\n" + "".join(f"row {number % 40}\n" for number in range(100)))
    flags = [part for field in FIELDS for part in ("--field", field)]
    done = fleet.run("batch", "run", tmp_path / "in.csv", "--column", "body", *flags, "--sample", 5)
    assert len(set(asked)) == len(asked) == done.stdout.count("team: billing") == 5
    assert "all 100 rows (40 to pay for)" in done.stderr
    [batch] = fleet.client.batches.latest(1)
    assert fleet.client.batches.summary(batch.id).projection.tokens == 8 * batch.usage.total_tokens


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fields": ["a:bol"]}, "Did you mean bool"),
        ({"fields": ["a:x|"]}, "two choices"),
        ({"fields": ["a", "A:date"]}, "two fields"),
        ({"output_schema": {"type": "array"}}, "properties"),
        ({"output_schema": {"properties": {"a": {"$ref": "b.json"}}}}, "not inside"),
        ({"fields": ["a"], "engine": "direct"}, "language model"),
    ],
)
def test_columns_that_cannot_be_made_are_refused(fleet, options, cause):
    with pytest.raises(CoveyError, match=cause):
        fleet.client.batches.submit(["Hello"], **options)


def test_a_sheet_of_questions_answers_and_sources_is_judged(fleet, tmp_path):
    rows = "".join(f"How many pairs bred?,{count} pairs.,In all 31 pairs bred.\n" for count in (31, 80))
    (tmp_path / "in.csv").write_text("Question,Answer,Source\n" + rows)
    for options in ({}, {"specialist": "judge"}):
        sheet = run(fleet, tmp_path / "in.csv", engine="direct", **options)[2]
        assert [row["verdict"] for row in csv.DictReader(io.StringIO(sheet))] == ["approved", "rejected"]


def test_a_name_that_matched_nothing_is_not_counted_as_answered(fleet):
    summary = run(fleet, ["Kea", "Xqzzy", "Barn Owl"], specialist="taxonomy", engine="direct")[1]
    assert (summary.answered, summary.unanswered) == (1, {"no match": 1, "split name": 1})
