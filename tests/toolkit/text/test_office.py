"""Word files, workbooks and CSV as the text that is searched."""

import io
import zipfile

import openpyxl
import pytest

from covey_core.errors import BadRequest
from covey_toolkit.text import office
from covey_toolkit.text.extraction import extract
from tests.site import pdf

TABLE = "| Site | Pairs |\n|---|---|\n| Côte Marsh | 14 |\n| Long Reach | 2 |"
ROWS = [["Site", "Pairs"], ["Côte Marsh", 14], ["Long Reach", 2]]


def paragraph(text, style=""):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{properties}<w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(*body):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
        archive.writestr("word/document.xml", f"<w:document {space}><w:body>{''.join(body)}</w:body></w:document>")
    return file.getvalue()


def xlsx(hidden=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Site,Pairs\nCôte Marsh,14\nLong Reach,2\n".encode(), TABLE),
        ("Site;Pairs\r\nCôte Marsh;14\r\n\r\nLong Reach;2\r\n;\r\n".encode("utf-8-sig"), TABLE),
        ("Site\tPairs\nCôte Marsh\t14\nLong Reach\t2\n".encode("utf-16"), TABLE),
        ("sep=;\r\nSite;Pairs\r\nCôte Marsh;14\r\nLong Reach;2\r\n".encode("utf-8-sig"), TABLE),
        ('Site,Pairs,\n"Côte\nMarsh",14,\nLong Reach,2,\n'.encode(), TABLE),
        ("Spring count,\nSite,Pairs\nCôte Marsh,14\nLong Reach,2\n".encode(), f"Spring count\n\n{TABLE}"),
        (b"a,b\nx|y,1\n", "| a | b |\n|---|---|\n| x\\|y | 1 |"),
        (b"Mend the gate\nCut the reeds\n", "Mend the gate\n\nCut the reeds"),
    ],
    ids=["plain", "semicolons", "utf-16", "sep line", "line break", "title", "bar", "one column"],
)
def test_csv_becomes_a_table_however_it_was_saved(data, text):
    assert extract(data, "counts.csv").text == text


def test_each_visible_sheet_is_read_and_a_hidden_one_is_named():
    found = extract(xlsx(["Old"], Spring=ROWS, Old=ROWS, Blank=[], Autumn=ROWS), "counts.xlsx")
    assert found.text == f"## Spring\n\n{TABLE}\n\n## Autumn\n\n{TABLE}"
    assert list(found.notes) == ["The hidden sheet 'Old' was left out."]


@pytest.mark.parametrize("name", ["report.docx", "REPORT.DOCX", "report"])
def test_a_word_file_keeps_its_title_headings_and_tables(name):
    rows = "".join(f"<w:tr>{''.join(f'<w:tc>{paragraph(cell)}</w:tc>' for cell in row)}</w:tr>" for row in ROWS)
    body = [paragraph("Survey", "Title"), paragraph("Herons", "Heading2"), f"<w:tbl>{rows}</w:tbl>"]
    found = extract(docx(*body), name)
    assert found.title == "Survey"
    assert "## Herons\n\n| Site | Pairs |\n| --- | --- |\n| Côte Marsh | 14 |" in found.text


def test_a_word_file_is_read_with_its_tracked_changes_accepted():
    changes = "<w:del><w:r><w:delText>nine</w:delText></w:r></w:del><w:ins><w:r><w:t>ten</w:t></w:r></w:ins>"
    assert extract(docx(f"<w:p>{changes}</w:p>"), "report.docx").text == "ten"


def test_a_pdf_is_read_page_by_page_and_its_blank_pages_are_named():
    found = extract(pdf("One.", "", "Three."), "report.pdf")
    assert list(found.pages) == ["One.", "", "Three."]
    assert found.notes[0].endswith("scans: 2.")


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("cut.docx", docx(paragraph("Text"))[:80], "unsupported_document"),
        ("locked.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "unsupported_document"),
        ("blank.docx", docx(), "no_text"),
        ("long.docx", docx(paragraph("Text " * 500)), "too_large"),
        ("cut.xlsx", xlsx(Spring=ROWS)[:300], "unsupported_document"),
        ("blank.xlsx", xlsx(Blank=[]), "no_text"),
        ("blank.csv", b"\r\n\r\n", "no_text"),
        ("long.csv", b"Site,Pairs\n" * 500, "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_by_name(monkeypatch, name, data, code):
    monkeypatch.setattr(office, "LARGEST_UNPACKED", 2000)
    monkeypatch.setattr(office, "MAX_CHARACTERS", 2000)
    with pytest.raises(BadRequest, match=name) as refusal:
        extract(data, name)
    assert refusal.value.code == code
