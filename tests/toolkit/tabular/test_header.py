"""Files with no header, and columns that are named by their position."""

import pytest

from covey_toolkit.tabular import BadFile, ReadOptions, read_rows

BARE = "Wren,2,photo,2020-06-12\nKea,1,seen,2020-06-13\nRook,4,seen,2020-06-14\n"
BIRDS = ["Wren", "Kea", "Rook"]


@pytest.fixture
def read(tmp_path):
    def read(text, as_released=False, **options):
        (tmp_path / "in.csv").write_text(text)
        with read_rows(tmp_path / "in.csv", ReadOptions(**options), as_released=as_released) as rows:
            return list(rows), rows.notes

    return read


@pytest.mark.parametrize("column", ["1", "A", "column 1"])
@pytest.mark.parametrize("top", ["", "Bird,Count,How,Day\n", "My list\n\nBird,Count,How,Day\n"])
def test_a_position_finds_every_row_with_a_header_or_without(read, top, column):
    assert [row.text for row in read(top + BARE, column=column)[0]] == BIRDS


def test_the_advice_for_a_file_with_no_header_loses_no_row(read):
    with pytest.raises(BadFile, match=r"no header.*--column 1\.$"):
        read(BARE)
    assert "was not run" in read(BARE, column="Wren")[1][0]


def test_where_the_cells_do_not_tell_the_first_row_is_kept_unless_the_user_says_otherwise(read):
    rows, [note] = read("Bird,Site\nKea,Otago\n", column="1")
    assert ([row.text for row in rows], "--header" in note) == (["Bird", "Kea"], True)
    assert [row.text for row in read("Bird,Site\nKea,Otago\n", column="1", header=True)[0]] == ["Kea"]
    assert [row.text for row in read("text\nKea\n", header=False)[0]] == ["text", "Kea"]


def test_a_first_row_that_lacks_a_number_is_no_header_and_a_header_is_told_of(read):
    assert len(read("Ann,Jammed,n/a\nBob,Slow,3\nCy,Loud,4\n", column="2")[0]) == 3
    assert "--no-header" in read("Who,What,Days\nBob,Slow,3\n", column="2")[1][0]


@pytest.mark.parametrize("heading", ["2024", "B", "ID"])
def test_a_heading_comes_before_a_position(read, heading):
    assert [row.text for row in read(f"{heading},Site,Count\nKea,Otago,3\n", column=heading)[0]] == ["Kea"]


def test_a_named_column_leaves_photo_and_specialist_alone_until_they_are_named_too(read):
    text = "Note,Photo,Specialist\nA rash,a.jpg,Dr Lee\n"
    [row], notes = read(text, column="Note")
    assert (row.images, row.specialist, len(notes)) == ([], None, 2)
    [row], notes = read(text, column="Note", photo_column="Photo", specialist_column="Specialist")
    assert (row.images, row.specialist, notes) == (["a.jpg"], "Dr Lee", [])


def test_a_batch_that_an_earlier_release_stored_keeps_its_rows(read):
    headed = "Bird,Count\nWren,2\nKea,3\n"
    assert [row.text for row in read(headed, as_released=True, column="1")[0]] == ["Bird", "Wren", "Kea"]
