import pytest

from covey_agents.output.extraction import against_source


@pytest.mark.parametrize(
    ("text", "found", "made_up"),
    [
        ("I paid $1,200.50 for it", 1200.5, 200),
        ("Es kostet 1.200,50 €", 1200.5, 1.2),
        ("Il coûte 1 200,50 €", 1200.5, 120),
        ("twenty-five units", 25, 20),
        ("two hundred and six", 206, 2),
        ("about 3k users, -4.0 degrees", 3000, 300),
        ("a balance of -$40.00", -40, 40),
        ("charged $250 for A-7", 250, -7),
        ("total $1,500", 1500, 1.5),
        ("sizes 3,4,5", 4, 345),
        ("Due on 12 March 2024.", "2024-03-12", "2024-03-02"),
        ("Due March 5th, 2024", "2024-03-05", "2024-05-03"),
        ("fällig am 3. Mai 2025", "2025-05-03", "2025-03-03"),
        ("sent 31/1/25", "2025-01-31", "2024-01-31"),
        ("at 2024-03-12T10:00", "2024-03-12", "2024-12-03"),
        ("order A-1042, due 12 March", "A-1042", "2024-03-12"),
        ("order A-1042", "Order 1042 is late", "A-104"),
    ],
)
def test_a_number_or_a_date_that_the_row_lacks_is_flagged_and_kept(text, found, made_up):
    values = {"found": found, "other": made_up}
    output, [doubt] = against_source(values, {}, [text])
    assert (output, doubt.partition(":")[0]) == (values, "other")


def test_a_placeholder_is_empty_unless_it_is_a_choice_or_the_rows_own_word():
    schema = {"properties": {"team": {"enum": ["unknown", 3]}}}
    values = {"a": "N/A", "b": "", "c": "Nil", "team": "unknown", "level": 3, "ok": True}
    assert against_source(values, schema, ["Nil Karaibrahim wrote."]) == (values | {"a": None, "b": None}, [])
