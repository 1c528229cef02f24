"""Settings: flags, then the environment, then `.env`, then `covey.toml`."""

import io
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from covey_core.broker.address import normalised
from covey_core.errors import SetupError

SETTINGS_FILE = Path("covey.toml")
DOTENV_FILE = Path(".env")
PROVIDERS = ("openai", "anthropic", "ollama", "huggingface")
_OWN_VARIABLE = re.compile(r"^\s*(?:export +)?(COVEY_\w+)", re.MULTILINE)
_ENCODING = "utf-8-sig"
_project_folders = [Path()]


def project_file(path: Path) -> Path:
    """Where a file of settings is read from: the current folder, unless inside `project_folder`."""
    return _project_folders[-1] / path


@contextmanager
def project_folder(folder: Path) -> Iterator[None]:
    """A block in which the whole process reads its settings afresh, and their files from this folder."""
    _project_folders.append(folder)
    get_settings.cache_clear()
    try:
        yield
    finally:
        _project_folders.pop()
        get_settings.cache_clear()


def read_dotenv(*, keep_empty: bool = False) -> dict[str, str]:
    """The variables that `.env` sets, in the current folder."""
    written = dotenv_values(stream=io.StringIO(_dotenv_text()))
    return {name: value or "" for name, value in written.items() if value or keep_empty}


def read_variables(*, keep_empty: bool = False) -> dict[str, str]:
    """Every variable that is set, for keys and other programs' settings. The environment comes before `.env`."""
    environment = {name: value for name, value in os.environ.items() if value or keep_empty}
    return read_dotenv(keep_empty=keep_empty) | environment


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Section(BaseSettings):
    """Settings from `COVEY_<TABLE>_<KEY>` variables and the `[table]` of `covey.toml`.

    A part with settings of its own subclasses this, names its `table`, and calls `load()`.
    """

    table: ClassVar[str] = ""
    model_config = SettingsConfigDict(
        env_file=DOTENV_FILE, env_file_encoding=_ENCODING, env_ignore_empty=True, extra="ignore", allow_inf_nan=False
    )

    @classmethod
    def load(cls, **flags: Any) -> Self:
        prefix = f"COVEY_{cls.table.upper()}_" if cls.table else "COVEY_"
        given = {key: value for key, value in flags.items() if value is not None}
        _dotenv_text()  # Pydantic reads it too, and would fail with a traceback or pass over a line.
        try:
            return cls(_env_prefix=prefix, _env_file=project_file(DOTENV_FILE), **given)
        except ValidationError as error:
            problem = error.errors()[0]
            path, fault = [str(part) for part in problem["loc"]], problem["msg"].removeprefix("Value error, ")
        except SettingsError as error:
            path, fault = re.findall(r'field "(\w+)"', str(error)), "in a variable it must be JSON"
        where = f"[{cls.table}] {'.'.join(path)}" if cls.table else ".".join(path)
        raise SetupError(f"Bad setting {prefix}{path[0].upper()} ({where} in {SETTINGS_FILE}): {fault}.")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        written = _read_settings_file()
        table = written.get(cls.table, {}) if cls.table else written
        if not isinstance(table, dict):
            raise SetupError(f"{cls.table} in {SETTINGS_FILE} must be a table, under the heading [{cls.table}].")
        return init_settings, env_settings, dotenv_settings, InitSettingsSource(settings_cls, table)


def _read_text(name: Path) -> str:
    """A file of settings, which is empty if it is not there."""
    try:
        text = project_file(name).read_text(encoding=_ENCODING)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise SetupError(f"{name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # As UTF-16 has.
        raise SetupError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return text


def _dotenv_text() -> str:
    """A line that cannot be read is refused only if it is Covey's. The file may be another program's too."""
    if not project_file(DOTENV_FILE).is_file():  # Some call their virtual environment so.
        return ""
    text = _read_text(DOTENV_FILE)
    for binding in parse_stream(io.StringIO(text)):
        if binding.error and (name := _OWN_VARIABLE.search(binding.original.string)):
            raise SetupError(f"{name[1]} in {DOTENV_FILE} cannot be read. Write it as NAME=value, and close any quote.")
    return text


def misspelt_settings() -> list[str]:
    """A warning for each name that is no setting, but is very like one."""
    variables = {name: name.removeprefix("COVEY_").lower() for name in read_variables() if name.startswith("COVEY_")}
    keys = {f"{key} in {SETTINGS_FILE}": key for key in _read_settings_file()}
    warnings = []
    for written, key in (variables | keys).items():
        like = get_close_matches(key, Settings.model_fields, n=1, cutoff=0.85)
        if like and like != [key]:
            meant = f"COVEY_{like[0].upper()}" if written in variables else like[0]
            warnings.append(f"{written} is no setting, and is ignored. Did you mean {meant}?")
    return warnings


def _read_settings_file() -> dict[str, Any]:
    try:
        return tomllib.loads(_read_text(SETTINGS_FILE))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SetupError(f"{SETTINGS_FILE} is not valid TOML: {error}") from None


class Endpoint(BaseModel):
    """`[endpoints.NAME]`: a further OpenAI-compatible server, used as the model `NAME:its-model`."""

    model_config = ConfigDict(extra="forbid")

    url: str
    key_variable: str | None = None
    context_size: int | None = Field(None, gt=0)
    output_cap_field: Literal["max_completion_tokens", "max_tokens"] = "max_tokens"
    api: Literal["chat", "responses"] | None = Field(None, description="Chat Completions or Responses.")


class ModelProfile(BaseModel):
    """`[models."provider:name"]`: one model's fleet-wide limits, and facts that Covey cannot look up."""

    model_config = ConfigDict(extra="forbid")

    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)
    concurrent_calls: int | None = Field(None, gt=0)
    interactive_share: float = Field(0.2, ge=0, lt=1)
    context_size: int | None = Field(None, gt=0)
    input_price: float | None = Field(None, ge=0, description="US dollars a million tokens")
    output_price: float | None = Field(None, ge=0, description="US dollars a million tokens")
    vision: bool | None = None


class Mode(BaseModel):
    """`[modes.NAME]`: a named way of using the agents."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    agents: list[str] | None = Field(None, description="The specialists that it uses; all unless set.")
    route: bool = Field(True, description="If false, every request that names no specialist goes to `fallback`.")
    review: bool = False
    fallback: str | None = Field(None, description="Who answers when the specialist is switched off or fails.")


class Experiment(BaseModel):
    """`[experiment]`: splits the requests that name no mode between two modes."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=r"^[\w.-]{1,64}$")
    modes: tuple[str, str]
    ratio: float = Field(0.5, ge=0, le=1, description="The share that goes to the second mode.")


class Settings(Section):
    """The settings of the whole fleet."""

    home: Path = Path("~/.covey")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None

    model: str | None = None
    endpoints: dict[str, Endpoint] = {}
    models: dict[str, ModelProfile] = {}
    encoder: str = "Xenova/all-MiniLM-L6-v2"

    agents_dir: Path | None = None
    agents: CommaList = []
    agents_off: CommaList = []
    mode: str = "agents"
    modes: dict[str, Mode] = {}
    experiment: Experiment | None = None

    workspace: Path | None = None
    mcp_config: Path | None = None
    approval_seconds: float = Field(86_400, gt=0)

    offline: bool = False
    allowed_hosts: CommaList = []
    contact: str | None = None

    lease_seconds: float = Field(15, ge=1)
    slots: int = Field(100, gt=0)
    keep_to_one_core: bool = True
    max_queued: int = Field(10_000, gt=0)
    store_prompts: bool = True
    run_schedules: bool = True
    retention_days: float | None = Field(None, gt=0)
    webhook_secret: SecretStr | None = None
    flower_url: str | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "warning"

    url: str | None = None
    api_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)

    @field_validator("home", "agents_dir", "workspace", "mcp_config")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        try:
            return path and path.expanduser().resolve()
        except (RuntimeError, OSError):
            raise ValueError("no such folder can be found") from None

    @field_validator("broker_url")
    @classmethod
    def _in_one_spelling(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(normalised(url.get_secret_value()))

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if key and not (text and text.isascii() and text.isprintable()):
            raise ValueError("it must be ASCII letters, digits and signs, since it is sent in a header")
        return key and SecretStr(text)

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url is not None:
            try:
                HttpUrl(url)
            except ValidationError:
                raise ValueError("write it as http://HOST:PORT or https://HOST") from None
        return url

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_any_case(cls, level: object) -> object:
        return level.lower() if isinstance(level, str) else level

    @field_validator("model")
    @classmethod
    def _names_a_provider(cls, model: str | None) -> str | None:
        if model is not None and not all(model.partition(":")):
            raise ValueError(f"write it as provider:name, such as openai:{model.strip(':')}")
        return model

    @property
    def store_url(self) -> str:
        """The configured database, or else the embedded one."""
        return self.database_url.get_secret_value() if self.database_url else f"sqlite:///{self.home / 'covey.db'}"


@cache
def get_settings() -> Settings:
    """This process's settings, read once."""
    return Settings.load()
