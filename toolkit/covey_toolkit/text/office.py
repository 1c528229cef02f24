"""Word files, workbooks and CSV as Markdown."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable

from covey_core.errors import BadRequest
from covey_toolkit.tabular import delimited, workbook
from covey_toolkit.tabular.layout import ReaderOptions
from covey_toolkit.tabular.row import Record

LARGEST_UNPACKED = 50 * 2**20
"""Of a Word file's text parts. Its parser holds many times that in memory."""
MAX_CHARACTERS = 20_000_000
"""Of a table's text: more than the passages of one document can hold."""
_HEAD = 20
_DECLARED_DELIMITER = re.compile(r"\ufeff?sep=([,;|\t])(?=[\r\n])")
"""Excel's first line, which is no part of the table."""


def is_word_file(data: bytes) -> bool:
    return data.startswith(workbook.SIGNATURES[0]) and b"word/document" in data


def from_word(data: bytes, name: str) -> str:
    """Its text with its headings, lists, tables and footnotes, and without its pictures."""
    import mammoth
    from markdownify import markdownify

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels"))) > LARGEST_UNPACKED:
            message = f"{name} has over {LARGEST_UNPACKED // 2**20} MB of text once unpacked. Split it."
            raise BadRequest(message, code="too_large", status=413)
        html = mammoth.convert_to_html(io.BytesIO(data), convert_image=lambda _: [], style_map="p.Title => h1").value
        return markdownify(html, heading_style="atx", table_infer_header=True, strip=["a"], escape_underscores=False)
    except BadRequest:
        raise
    except Exception as error:  # The zip and XML parsers raise nearly anything.
        raise BadRequest(f"{name} is not a readable Word file ({error}).", code="unsupported_document") from None


def from_workbook(data: bytes, name: str) -> tuple[str, list[str]]:
    """Each visible sheet as a table under its name, and the names of the hidden ones."""
    try:
        sheets, hidden = workbook.open_sheets(io.BytesIO(data))
        tables = {title: _table(read(), name) for title, read in sheets.items() if title not in hidden}
    except BadRequest as error:
        raise BadRequest(f"{name}: {error.message}", code="unsupported_document") from None
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in tables.items() if table), sorted(hidden)


def from_delimited(text: str, name: str) -> str:
    declared = _DECLARED_DELIMITER.match(text)
    file = io.StringIO(text[declared.end() :] if declared else text, newline=None)
    delimiter = declared[1] if declared else delimited.find_delimiter(file, ReaderOptions(header=False))[0]
    return _table(delimited.read_records(file, delimiter), name)


def _table(records: Iterable[Record], name: str) -> str:
    """The first full row is the header, and what stands above it is text."""
    rows, size = [], 0
    for record in filter(lambda record: record.filled, records):
        size += sum(map(len, record.cells.values())) + max(record.cells)
        if size > MAX_CHARACTERS:
            raise BadRequest(f"{name} has over {MAX_CHARACTERS:,} characters. Split it.", code="too_large", status=413)
        if record.problem:
            raise BadRequest(f"{name}, line {record.line}: {record.problem.message}", code="unsupported_document")
        rows.append(record)
    if not rows:
        return ""
    usual, _ = max(Counter(len(row.filled) for row in rows[:_HEAD]).items(), key=lambda pair: pair[::-1])
    header = next(at for at, row in enumerate(rows) if len(row.filled) >= usual)
    columns = sorted({index for row in rows[header:] for index, cell in row.cells.items() if cell.strip()})
    if len(columns) == 1:
        return "\n\n".join(" ".join(row.filled) for row in rows)
    if len(columns) * len(rows) > MAX_CHARACTERS:
        raise BadRequest(f"{name} has over {MAX_CHARACTERS:,} cells. Split it.", code="too_large", status=413)
    lines = [f"| {' | '.join(_cell(row.cells.get(index, '')) for index in columns)} |" for row in rows[header:]]
    titles = [" ".join(row.filled) + "\n" for row in rows[:header]]
    return "\n".join([*titles, lines[0], "|---" * len(columns) + "|", *lines[1:]])


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")
