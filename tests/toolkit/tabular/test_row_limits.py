import io
import json
import zipfile

import pytest
from openpyxl import Workbook

from covey_toolkit.tabular import BadFile, layout, read_rows, workbook, xlsx

SHEET = "xl/worksheets/sheet1.xml"
ODS = (
    '<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" '
    'xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" '
    'xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>'
    '<table:table table:name="Birds">{}</table:table></office:spreadsheet></office:body></office:document-content>'
)


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with read_rows(tmp_path / name) as rows:
            return list(rows)

    return read


def outcomes(rows):
    return [row.problem.code if row.problem else row.text for row in rows]


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def zipped(parts):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return packed.getvalue()


def text_cell(text, place=""):
    reference = f' r="{place}"' if place else ""
    return f'<c{reference} t="inlineStr"><is><t>{text}</t></is></c>'


def xlsx_of(rows, strings=""):
    """A workbook with the heading `input`, and under it these rows of XML."""
    Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    parts[SHEET] = f"<worksheet {space}><sheetData><row>{text_cell('input')}</row>{rows}</sheetData></worksheet>"
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    declared = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", declared)
    parts["xl/sharedStrings.xml"] = f"<sst {space}>{strings}</sst>"
    return zipped(parts)


def ods_of(*rows):
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    return zipped(parts | {"content.xml": ODS.format("".join(rows))})


def ods_row(text, rows=1, columns=1):
    cell = f'<table:table-cell office:value-type="string" table:number-columns-repeated="{columns}">'
    row = f'<table:table-row table:number-rows-repeated="{rows}">'
    return f"{row}{cell}<text:p>{text}</text:p></table:table-cell></table:table-row>"


@pytest.mark.parametrize("form", ["{}\n{}\n{}\n", "[{},\n{},\n{}]", "{}{}{}"])
@pytest.mark.parametrize("depth", [100, 300, 20_000])
def test_a_row_that_nests_too_deep_fails_alone_and_keeps_its_id(read, form, depth):
    deep = f'{{"own": {nested(depth)}, "id": "deep", "input": "b"}}'
    rows = read("a.json", form.format('{"input": "a"}', deep, '{"input": "c"}'))
    assert outcomes(rows) == ["a", "row_too_large", "c"]
    assert rows[1].id == "deep"


def test_a_row_at_the_limit_is_read_whole_and_brackets_in_text_do_not_count(read):
    [row] = read("a.jsonl", f'{{"input": "{"[" * 500}", "context": {nested(99)}}}')
    assert (row.problem, row.context) == (None, json.loads(nested(99)))


@pytest.mark.parametrize("depth", [101, 5000])
def test_a_context_cell_that_nests_too_deep_fails_its_row(read, depth):
    assert outcomes(read("a.tsv", f"input\tcontext\na\t{nested(depth)}\nb\t{{}}\n")) == ["row_too_large", "b"]


def test_a_row_of_too_many_values_fails_alone(read):
    vast = '{"input": "a", "own": [' + "0," * 1_200_000 + "0]}"
    assert outcomes(read("a.jsonl", vast + '\n{"input": "b"}')) == ["row_too_large", "b"]


def test_a_row_of_too_many_columns_fails_alone(read):
    assert outcomes(read("a.csv", "input,id\na,1\n" + "x," * 20_000 + "\nc,3\n")) == ["a", "row_too_large", "c"]


@pytest.mark.parametrize(("name", "content"), [("a.csv", "input\na\nb\n"), ("a.jsonl", '"a"\n"b"\n')])
def test_a_row_whose_reading_raises_fails_alone(read, monkeypatch, name, content):
    as_text = layout.as_text
    monkeypatch.setattr(layout, "as_text", lambda value: 1 / 0 if value == "a" else as_text(value))
    assert outcomes(read(name, content)) == ["invalid_row", "b"]


def test_a_damaged_cell_fails_its_row_alone(read):
    rows = f"<row><c><v>no number</v></c></row><row>{text_cell('Kea')}</row>"
    assert outcomes(read("a.xlsx", xlsx_of(rows))) == ["invalid_row", "Kea"]


def test_only_the_filled_cells_of_a_sheet_are_visited():
    far = text_cell("Kea", "A1000000") + text_cell("far", "XFC1000000") + '<c r="XFD1000000" s="0"/>'
    [sheet] = xlsx.open_xlsx(io.BytesIO(xlsx_of(f'<row r="1000000">{far}</row>'))).worksheets
    visited = [(line, [cell.column for cell in cells]) for line, cells in xlsx.filled_cells(sheet)]
    assert visited == [(1, [0]), (1_000_000, [0, 16_382])]


def test_a_cell_far_to_the_right_is_kept(read):
    [row] = read("a.xlsx", xlsx_of(f'<row r="9">{text_cell("Kea", "A9")}{text_cell("far", "XFD9")}</row>'))
    assert (row.line, row.columns) == (9, {"input": "Kea", "column 16384": "far"})


@pytest.mark.parametrize(
    ("rows", "strings", "cause"),
    [
        (lambda: f"<row>{text_cell('a' * 17 * 2**20)}</row>", str, "one row or entry"),
        (lambda: f"<row>{'<c/>' * 600_000}</row>", str, "one row or entry"),
        (str, lambda: f"<si><t>{'a' * 17 * 2**20}</t></si>", "one row or entry"),
        (str, lambda: "<si/>" * 2_100_000, "rows or strings"),
    ],
    ids=["a vast cell", "a vast row", "a vast string", "very many strings"],
)
def test_a_small_workbook_that_unpacks_past_a_limit_is_refused(read, rows, strings, cause):
    with pytest.raises(BadFile, match=cause) as refusal:
        read("a.xlsx", xlsx_of(rows(), strings()))
    assert refusal.value.code == "file_too_large"


def test_a_shared_string_counts_each_time_that_it_is_shown(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_CHARACTERS", 10_000)
    with pytest.raises(BadFile, match="10,000 characters"):
        read("a.xlsx", xlsx_of('<row><c t="s"><v>0</v></c></row>' * 11, f"<si><t>{'a' * 1000}</t></si>"))


def test_an_ods_is_read(read):
    rows = read("a.ods", ods_of(ods_row("input"), ods_row("Kea", rows=2)))
    assert [(row.line, row.text) for row in rows] == [(2, "Kea"), (3, "Kea")]


def test_an_ods_whose_repeats_multiply_is_refused(read):
    with pytest.raises(BadFile, match="too large once unpacked"):
        read("a.ods", ods_of(ods_row("input"), ods_row("Kea", rows=50_000, columns=1000)))


def test_a_damaged_xls_is_called_damaged(read):
    with pytest.raises(BadFile, match="no workbook that can be read"):
        read("a.xls", b"\xd0\xcf\x11\xe0" + bytes(600))
