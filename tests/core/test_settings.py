from pathlib import Path

from covey_core.settings import Settings, read_variables


def test_a_dotenv_saved_with_a_byte_order_mark_is_read_from_its_first_line():
    Path(".env").write_text("COVEY_SLOTS=7\n", encoding="utf-8-sig")
    assert Settings.load().slots == 7
    assert read_variables()["COVEY_SLOTS"] == "7"


def test_the_environment_beats_dotenv_unless_its_value_is_empty(configure):
    Path(".env").write_text("ONE=file\nOTHER=file\n")
    configure(ONE="environment", OTHER="")
    assert [read_variables()[name] for name in ("ONE", "OTHER")] == ["environment", "file"]
