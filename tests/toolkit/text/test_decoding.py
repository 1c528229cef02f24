import pytest

from covey_toolkit.text.decoding import decode
from covey_toolkit.text.extraction import extract

SAVED = [
    ("cp1252", "Rüppell’s Vulture"),
    *[("cp1252", words) for words in ("café", "Sète", "Genève", "Tromsø", "£5")],
    ("cp1252", "¿Qué pájaro es el ñandú?"),
    ("cp1252", "It’s a “robin” – isn’t it?"),
    ("cp1250", "Łódź"),
    ("cp1250", "Sýkora koňadra žije v lese"),
    ("cp1251", "Сова"),
    ("cp1253", "Κουκουβάγια"),
    ("cp1254", "Kızılgerdan nerede yaşar?"),
    ("cp1257", "Kur dzīvo lielā zīlīte un pūce?"),
    ("cp932", "この鳥の名前は何ですか"),
    ("gbk", "这只鸟叫什么名字"),
    ("mac_roman", "Où niche l'épervier ? Mésange à longue queue"),
    *[(name, "Łódź") for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")],
    ("utf-16-le", "Barn Owl"),
    ("ascii", "1 +AGE- 2"),
]


@pytest.mark.parametrize(("encoding", "words"), SAVED)
@pytest.mark.parametrize("rows_before", [0, 20_000])
def test_a_file_reads_as_it_was_written(encoding, words, rows_before):
    text = "id,input\r\n" + "7,Bald Eagle\r\n" * rows_before + f"8,{words}\r\n"
    assert decode(text.encode(encoding)).splitlines() == text.splitlines()


def test_a_character_that_the_sample_cuts_in_two_does_not_hide_utf_8():
    text = "a" + "鳥" * 200_000
    assert decode(text.encode()) == text


def test_no_bytes_are_no_text():
    assert decode(b"") == ""


def test_binary_data_is_refused():
    with pytest.raises(UnicodeError):
        decode(bytes(range(256)))


def test_a_servers_charset_wins():
    assert extract("Cœur, 5 €".encode("iso8859-15"), "a", "text/plain; charset=iso-8859-15").text == "Cœur, 5 €"


@pytest.mark.parametrize(
    ("declared", "saved_as"),
    [("iso-8859-15", "iso8859-15"), ("iso-8859-1", "cp1252"), ("iso-8859-15", "utf-8"), ("unknown", "cp1252")],
)
def test_a_page_is_read_by_its_own_charset_where_that_fits(declared, saved_as):
    page = f'<html><head><meta charset="{declared}"><title>Le cœur à 5 €</title></head><body><p>Un été.</p></body>'
    assert extract(page.encode(saved_as), "a.html").title == "Le cœur à 5 €"
