import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from covey_agents.extensions import subject_headings
from covey_toolkit.tabular import BadFile, ReadOptions, read_rows

CLEAN = 'id,input\n007,"What is Rüppell’s Vulture, really?"\n008,"Say ""hi""\nplease"\n'
ASKED = [("007", "What is Rüppell’s Vulture, really?"), ("008", 'Say "hi"\nplease')]
OBJECTS = [{"id": id_, "input": text} for id_, text in ASKED]
JSONL = "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in OBJECTS)


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = tmp_path / name
        if isinstance(content, Workbook):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with read_rows(path, ReadOptions(**options), subjects=subject_headings()) as rows:
            read.notes, read.format = rows.notes, rows.format
            return list(rows)

    return read


def asked(rows):
    assert [row.problem for row in rows] == [None] * len(rows)
    return [(row.id, row.text) for row in rows]


def texts(rows):
    return [text for _, text in asked(rows)]


def book(**sheets):
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


SAVED_FORMS = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16-unmarked.csv": CLEAN.encode("utf-16-le"),
    "windows.csv": CLEAN.encode("cp1252"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + CLEAN.replace("d,i", "d;i").replace(',"', ';"'),
    "excel-unicode.txt": CLEAN.replace("d,i", "d\ti").replace(',"', '\t"').encode("utf-16"),
    "title.csv": "Questions,\nMade by,Ana\n,\n" + CLEAN,
    "gaps.csv": "\n" + CLEAN.replace("\n00", "\n,\n\n00") + ",\n",
    "headings.csv": CLEAN.replace("id,input", " ID , PROMPT "),
    "joined.csv": CLEAN.replace("\n008", "\n\ufeffid,input\n008"),
    "no-extension": CLEAN,
    "clean.jsonl": JSONL,
    "windows.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
    "joined.jsonl": JSONL.replace("\n", ""),
    "keys.jsonl": JSONL.replace('"input"', '"Question"'),
    "array.json": json.dumps(OBJECTS),
    "array.jsonl": json.dumps(OBJECTS, indent=2),
    "pasted.json": "```json\n// From the survey\n" + json.dumps(OBJECTS, indent=2).replace('"\n', '",\n') + "\n```\n",
    "commented.jsonl": "# From the survey\n" + JSONL.replace("}", ",},").replace("is ", "is\xa0"),
    "wrapped.json": json.dumps({"requests": OBJECTS}, indent=2),
    "indented.json": "\n".join(json.dumps(one, indent=2) for one in OBJECTS),
    "book.xlsx": book(Empty=[], Birds=[["Spring survey"], [], [None, "ID", "Question"], *([None, *a] for a in ASKED)]),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, name):
    assert asked(read(name, SAVED_FORMS[name])) == ASKED


def test_an_accent_far_down_a_windows_file_is_read(read):
    rows = read("late.csv", ("input\n" + "Bald Eagle\n" * 9000 + "Rüppell’s Vulture\n").encode("cp1252"))
    assert rows[-1].text == "Rüppell’s Vulture"


def test_a_polish_sheet_is_read_and_its_encoding_is_noted(read):
    rows = read("a.csv", "id;input\r\n1;Łódź\r\n2;Barn Owl\r\n".encode("cp1250"))
    assert texts(rows) == ["Łódź", "Barn Owl"]
    assert "cp1250" in read.notes[0]


def test_a_named_encoding_wins(read):
    assert texts(read("a.csv", "input\nСова\n".encode("cp1251"), encoding="cp1251")) == ["Сова"]


def test_one_column_keeps_its_commas(read):
    assert texts(read("a.csv", "Species\nOwl, Barn\nEagle, Bald\n")) == ["Owl, Barn", "Eagle, Bald"]


def test_a_list_with_no_heading_loses_no_row_and_says_so(read):
    assert texts(read("a.csv", "Bald Eagle\nBarn Owl\n")) == ["Bald Eagle", "Barn Owl"]
    assert "first request" in read.notes[0]


def test_text_is_one_request_a_line(read):
    lines = ["Is this a bird, photo, or plane?", '"Robin" means what?', "text"]
    assert texts(read("a.txt", "\n\n".join(lines))) == lines


def test_a_value_that_looks_like_a_heading_is_not_taken_for_the_header(read):
    with pytest.raises(BadFile, match=r"'Frage', 'Art'.*--column"):
        read("a.csv", "Frage,Art\nWer?,audio\nWas?,text\nWo?,audio\n")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Question,Prompt\na,b\n", {}, "More than one column.*--column"),
        ("Site,Plot\na,b\n", {}, "'Site', 'Plot'.*--template"),
        ("id,count\n1,3\n", {}, "No column is called input.*'count'"),
        ("input,input\na,b\n", {}, "two columns called 'input'"),
        ("Site,Taxon\na,b\n", {"column": "Name"}, "No column is called 'Name'.*'Taxon'"),
        ("Site,Taxon\na,b\n", {"template": "What is it?"}, "names no column"),
        ("input\na\n", {"encoding": "klingon"}, "no encoding"),
        ("%PDF-1.7", {}, "a PDF"),
        (bytes(range(256)), {}, "no text file"),
        (b"PK\x03\x04 broken", {}, "no workbook"),
        ('[{"input": "a"},\n{"input": "b"', {}, "Line 2.*cut short"),
    ],
)
def test_a_file_that_cannot_be_settled_says_why(read, content, options, message):
    with pytest.raises(BadFile, match=message):
        read("a.csv", content, **options)


@pytest.mark.parametrize(
    ("content", "options", "text", "names"),
    [
        ("Common Name,Scientific Name\nKea,Nestor notabilis\n", {}, "Kea", ["Kea", "Nestor notabilis"]),
        ("Common Name,Scientific Name\n,Nestor notabilis\n", {}, "Nestor notabilis", ["Nestor notabilis"]),
        ("Common Name,Scientific Name\nKea,Nestor notabilis\n", {"column": "Common Name"}, "Kea", ["Kea"]),
        ("Species,Question\nKea,Is it rare?\n", {}, "Is it rare?", []),
        ("Species\nKea\n", {"template": "Draw a {Species}"}, "Draw a Kea", []),
    ],
)
def test_columns_of_names_are_read_together_where_they_are_the_request(read, content, options, text, names):
    [row] = read("a.csv", content, **options)
    assert (row.text, row.names, row.problem) == (text, names, None)


def test_a_column_or_a_template_settles_it(read):
    content = "Survey\nSite,Taxon name\nMarsh,Sora\nWood,\n"
    assert read("a.csv", content, column="taxon_name")[0].text == "Sora"
    good, bad = read("a.csv", content, template="Is {Taxon name} at {site}? {{json}}")
    assert (good.text, good.columns) == ("Is Sora at Marsh? {json}", {"Site": "Marsh", "Taxon name": "Sora"})
    assert (bad.line, bad.problem.message) == (4, "'Taxon name' is empty.")
    assert texts(read("a.csv", "Marsh,Sora\nWood,Veery\n", column="2")) == ["Sora", "Veery"]


def test_a_bad_csv_row_fails_alone_with_its_line(read):
    rows = read("a.csv", 'id,input\n1,"two\nlines"\n2,"never closed\n3,fine\n4,\n5,one, two\n6,"fine"\n')
    assert [(row.line, row.id, bool(row.problem)) for row in rows] == [
        (2, "1", False),
        (4, "2", True),
        (5, "3", False),
        (6, "4", True),
        (7, "5", True),
        (8, "6", False),
    ]


@pytest.mark.parametrize("form", ["{}\n", "[{}]"])
def test_a_bad_json_row_fails_alone_with_its_line(read, form):
    items = ['{"input": "a"}', '{"input": oops}', "7", '{"input": ["a"]}', '{"x": 1, "y": 2}', '"bare"']
    rows = read("a.json", form.format(",\n".join(items)))
    assert [row.line for row in rows if row.problem] == [2, 3, 4, 5]
    assert [row.text for row in rows if not row.problem] == ["a", "bare"]


def test_an_array_longer_than_a_block_loses_nothing(read):
    questions = [f'{n} "quoted" \\ ] }} {"x" * (n % 97)}.' for n in range(4000)]
    assert texts(read("a.json", json.dumps([{"input": one} for one in questions]))) == questions


def test_a_species_beside_a_photo_is_a_label_and_no_request(read):
    [row] = read("a.csv", "Photo,Species\nday 1/a.jpg,Sora\n")
    assert (row.text, row.images, row.problem) == ("", ["day 1/a.jpg"], None)


def test_cells_read_as_the_workbook_shows_them(read):
    workbook = book(Birds=[["id", "input"], [7, "Sora"], [12.0, "Veery"]])
    workbook["Birds"]["A2"].number_format = "000"
    assert asked(read("a.xlsx", workbook)) == [("007", "Sora"), ("12", "Veery")]


def test_two_likely_sheets_need_the_flag(read):
    workbook = book(Notes=[["Made in May"]], May=[["input"], ["a"]], June=[["input"], ["b"]])
    with pytest.raises(BadFile, match=r"'May', 'June'.*--sheet"):
        read("a.xlsx", workbook)
    assert texts(read("a.xlsx", workbook, sheet="june")) == ["b"]
    with pytest.raises(BadFile, match="No sheet is called 'July'"):
        read("a.xlsx", workbook, sheet="July")


def test_a_workbook_that_unpacks_hugely_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr("covey_toolkit.tabular.workbook.LARGEST_IN_MEMORY", 10_000)
    with zipfile.ZipFile(tmp_path / "packed", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/sharedStrings.xml", " " * 20_000)
    with pytest.raises(BadFile, match="too large once unpacked"):
        read("a.xlsx", (tmp_path / "packed").read_bytes())


def test_openai_lines_are_held_to_their_envelope(read):
    line = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": {"messages": []}}
    lines = [line, line, {**line, "custom_id": "b", "url": "/v1/embeddings"}, {**line, "custom_id": None}]
    rows = read("a.jsonl", "\n".join(map(json.dumps, lines)))
    assert read.format == "openai"
    assert [row.problem and row.problem.code for row in rows] == [
        None,
        "duplicate_custom_id",
        "url_mismatch",
        "missing_required_parameter",
    ]


@pytest.mark.parametrize(
    ("name", "count"),
    [("vllm.jsonl", 2), ("litellm.jsonl", 2), ("quickstart-chinese.jsonl", 4), ("azure-template.json", 1)],
)
def test_real_openai_files_are_read(read, shared_data, name, count):
    rows = read(name, (shared_data / "openai-batch" / name).read_bytes())
    assert [bool(row.id and row.body["messages"] and not row.problem) for row in rows] == [True] * count


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'{}[]",;:\n\r\t\\ \0é1', "input", "id"])), st.sampled_from(["csv", "json", "txt"]))
def test_any_text_gives_rows_or_a_reason(tmp_path_factory, pieces, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_text("".join(pieces), encoding="utf-8")
    try:
        with read_rows(path) as rows:
            assert all(row.text or row.problem for row in rows)
    except BadFile as error:
        assert error.message
