import csv
import io

import pytest
from openpyxl import load_workbook

from covey_toolkit.tabular.sheets import write_sheet

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\n=1", "＝1"]


def xlsx(headings, rows):
    return list(load_workbook(io.BytesIO(b"".join(write_sheet("xlsx", headings, rows)))).active.iter_rows())


def csv_cells(headings, rows):
    return list(csv.reader(io.StringIO(b"".join(write_sheet("csv", headings, rows)).decode("utf-8-sig"), newline="")))


def test_no_csv_cell_or_heading_starts_a_formula():
    assert csv_cells(FORMULAS, [FORMULAS]) == [[f"'{cell}" for cell in FORMULAS]] * 2


def test_no_xlsx_cell_or_heading_is_a_formula():
    cells = [cell for row in xlsx(["=A1"], [[*FORMULAS, "{=1}"]]) for cell in row if cell.value]
    assert [cell.data_type for cell in cells] == ["s"] * (len(FORMULAS) + 2)
    assert cells[1].value == "=1+1"


def test_negative_numbers_and_padded_ids_come_through_unchanged():
    row = ["007", "-122.4", -3, "12345678901234567890", "Rüppell", None, ["a", "b"]]
    assert csv_cells([], [row]) == [["007", "-122.4", "-3", row[3], "Rüppell", "", "a; b"]]
    assert [cell.value for cell in xlsx([], [row])[0]] == ["007", -122.4, -3, row[3], "Rüppell", None, "a; b"]


def test_a_cell_too_long_for_excel_says_that_it_was_cut():
    assert xlsx([], [["x" * 40_000]])[0][0].value.endswith("have it all]")


def test_csv_leaves_before_all_rows_are_taken():
    def rows():
        yield from [["x" * 1000]] * 100
        pytest.fail("The writer asked for every row first.")

    assert next(write_sheet("csv", ["a"], rows())).startswith(b'\xef\xbb\xbf"a"')
