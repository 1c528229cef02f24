from pathlib import Path

import pytest

from covey_core.errors import SetupError
from covey_core.settings import Settings, misspelt_settings, read_variables
from covey_core.telemetry import open_spans


def test_a_dotenv_saved_with_a_byte_order_mark_is_read_from_its_first_line():
    Path(".env").write_text("COVEY_SLOTS=7\n", encoding="utf-8-sig")
    assert Settings.load().slots == 7
    assert read_variables()["COVEY_SLOTS"] == "7"


def test_the_environment_beats_dotenv_unless_its_value_is_empty(configure):
    Path(".env").write_text("ONE=file\nOTHER=file\n")
    configure(ONE="environment", OTHER="")
    assert [read_variables()[name] for name in ("ONE", "OTHER")] == ["environment", "file"]


@pytest.mark.parametrize("name", [".env", "covey.toml"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_a_file_that_is_not_utf_8_is_named(name, encoding):
    Path(name).write_text("# Zoë's\nslots=7\n", encoding=encoding)
    with pytest.raises(SetupError, match=f"^{name} is not UTF-8"):
        Settings.load()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("COVEY_SLOTS", "hush"),
        ("COVEY_LEASE_SECONDS", "nan"),
        ("COVEY_MODELS", "{hush"),
        ("COVEY_API_KEY", "hüsh hush"),
        ("COVEY_URL", "hush:8000"),
        ("COVEY_HOME", "~hush-nobody/covey"),
        ("COVEY_BROKER_URL", "amqp://me:hush@host"),
        ("COVEY_BROKER_URL", "redis://:hush#1@host"),
        ("COVEY_BROKER_URL", "redis://:hush/x@host"),
        ("COVEY_BROKER_URL", "rediss://:hush@host?ssl_ca_certs=missing.pem"),
    ],
)
def test_a_bad_setting_is_named_in_one_line_without_its_value(configure, name, value):
    configure(**{name: value})
    with pytest.raises(SetupError, match=name) as raised:
        Settings.load()
    assert "hush" not in raised.value.message
    assert "\n" not in raised.value.message


def test_a_broken_line_of_dotenv_is_refused_only_if_it_is_coveys():
    Path(".env").write_text("source another-file\nCOVEY_SLOTS=7\n")
    assert Settings.load().slots == 7
    Path(".env").write_text('COVEY_SLOTS=7\nCOVEY_API_KEY="hush\n')
    with pytest.raises(SetupError, match=r"^COVEY_API_KEY in \.env cannot be read"):
        Settings.load()


def test_a_misspelt_setting_gets_a_warning_and_another_programs_does_not(configure):
    configure(COVEY_RETENTON_DAYS=3, COVEY_FLOWER_PORT=1, COVEY_POSTGRES_PASSWORD="x", COVEY_MODELS="{}")
    Path("covey.toml").write_text("store_prompt = false\n[batch]\nmax_rows = 1\n")
    assert [warning.split()[-1] for warning in misspelt_settings()] == ["COVEY_RETENTION_DAYS?", "store_prompts?"]


def test_a_bad_header_for_the_collector_is_named_and_never_logged(configure, caplog):
    configure(OTEL_EXPORTER_OTLP_ENDPOINT="http://127.0.0.1:1", OTEL_EXPORTER_OTLP_HEADERS="a=b,Authorization: hush")
    with pytest.raises(SetupError, match="OTEL_EXPORTER_OTLP_HEADERS cannot be read"):
        open_spans("test")
    assert "hush" not in caplog.text
