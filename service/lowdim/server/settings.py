"""What the operator sets, as LOWDIM_* variables."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import orjson
import psutil
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from lowdim.host import memory_limit, usable_cores
from lowdim.server.keys import Key, parse_keys, short_keys
from lowdim.server.log import Level

# Kubernetes injects these for each Service whose name begins with lowdim. Its …_PORT is an address, never a number.
_INJECTED = re.compile(r"LOWDIM(_\w+)?_(SERVICE_\w+=.*|PORT_\w+=.*|PORT=\w+://.*)")
_FLAGS = ("LOWDIM_HOST", "LOWDIM_PORT", "LOWDIM_WORKERS")


def _split(value: Any) -> Any:
    return [item.strip() for item in re.split("[,\n]", value) if item.strip()] if isinstance(value, str) else value


def _as_prefix(path: str) -> str:
    return f"/{path.strip('/')}".rstrip("/")


def _as_object(value: Any) -> Any:
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        raise ValueError('give a JSON object of names and roots, such as {"lake": "/srv/lake"}') from None


def _as_roots(roots: dict[str, str]) -> dict[str, str]:
    return {name: _as_root(name, root.strip()) for name, root in roots.items()}


def _as_root(name: str, root: str) -> str:
    """Give a root as an s3:// URL or an absolute path. No other URL may be taken for a folder's name."""
    if bucket := re.fullmatch(r"s3[an]?://([^/?].*)", root, re.IGNORECASE):
        return f"s3://{bucket[1]}"
    if folder := re.fullmatch(r"file:(?://(?:localhost)?|(?!//))(/.*)", root, re.IGNORECASE):
        root = unquote(folder[1])
    elif not root or re.match(r"[a-z][\w+.:-]*:/", root, re.IGNORECASE):
        raise ValueError(f"the root '{name}' must be a folder, file:///folder or s3://bucket. Mount any other storage")
    return str(Path(root).expanduser().resolve())


def _half_the_memory() -> int:
    return int(min(psutil.virtual_memory().total, memory_limit()) // 2)


Bytes = Annotated[PositiveInt, BeforeValidator(TypeAdapter(ByteSize).validate_python)]
CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Roots = Annotated[dict[str, str], NoDecode, BeforeValidator(_as_object), AfterValidator(_as_roots)]


class Settings(BaseSettings):
    """The settings, each of which the manual describes."""

    model_config = SettingsConfigDict(env_prefix="LOWDIM_", env_ignore_empty=True, frozen=True)

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Path("lowdim-data")
    database_url: str | None = None
    api_keys: CommaList = []
    read_keys: CommaList = []
    cors_origins: CommaList = []
    allowed_hosts: CommaList = []
    root_path: Annotated[str, AfterValidator(_as_prefix)] = ""
    max_body_bytes: Bytes = 2**31
    memory_bytes: Bytes = Field(default_factory=_half_the_memory)
    disk_bytes: Bytes | None = None
    cores: PositiveInt = Field(default_factory=usable_cores)
    queue_size: PositiveInt = 64
    upload_timeout_seconds: PositiveFloat = 30
    reply_timeout_seconds: PositiveFloat = 60
    request_seconds: PositiveFloat = 3600
    log_level: Annotated[Level, BeforeValidator(str.lower)] = "info"
    drain_seconds: PositiveInt = 25
    sources: Roots = {}
    sinks: Roots = {}
    dask_scheduler: str | None = None
    dask_timeout_seconds: PositiveFloat = 900
    secrets_dir: Path | None = None
    # It is checked against the other keys and the roots, so it comes after them.
    keys: Annotated[list[Key], NoDecode] = Field(default=[], validate_default=False)

    @field_validator("keys", mode="before")
    @classmethod
    def _parse_keys(cls, given: Any, info: ValidationInfo) -> list[Key]:
        others = short_keys(info.data.get("api_keys", []), info.data.get("read_keys", []))
        return parse_keys(given, others, {*info.data.get("sources", ()), *info.data.get("sinks", ())})

    @property
    def all_keys(self) -> list[Key]:
        """Give the keys, in whichever way they were set."""
        return [*self.keys, *short_keys(self.api_keys, self.read_keys)]

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Read the files of SECRETS_DIR just as variables are read."""
        variables = EnvSettingsSource(settings_cls)
        if folder := variables.env_vars.get("lowdim_secrets_dir"):
            files = _secrets(Path(folder).expanduser())
            if twice := sorted(files.keys() & variables.env_vars.keys()):
                raise SettingsError(f"{twice[0].upper()} is both a variable and a file in {folder}. Keep one.")
            variables.env_vars = {**variables.env_vars, **files}
        return init_settings, variables


def _secrets(folder: Path) -> dict[str, str]:
    """Give the texts of a folder's LOWDIM_ files, by lower-case name. Other files, such as `..data`, are passed by."""
    try:
        files = {file.name.lower(): file for file in folder.iterdir()}
        texts = {name: file.read_text("utf-8-sig") for name, file in files.items() if name.startswith("lowdim_")}
    except OSError as error:
        raise SettingsError(f"LOWDIM_SECRETS_DIR: {error.filename} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"LOWDIM_SECRETS_DIR: a file in {folder} is not UTF-8 text.") from None
    if not texts and (bare := sorted(files.keys() & Settings.model_fields.keys())):
        raise SettingsError(f"LOWDIM_SECRETS_DIR: name the file {files[bare[0]]} LOWDIM_{bare[0].upper()}.")
    require_known_variables(texts, f" in {folder}")
    keys = {name: text.strip() for name, text in texts.items() if name.endswith("keys")}
    if keys and not any(keys.values()):  # A server process that starts later would otherwise ask for no key.
        raise SettingsError(f"{min(keys).upper()} in {folder} is empty. Put the keys in it, or remove it.")
    return {name: text.strip() for name, text in texts.items() if text.strip()}


def require_known_variables(variables: Mapping[str, str] | None = None, place: str = "") -> None:
    """Refuse a misspelt setting, which could otherwise start a server with no keys, or on an empty store."""
    known = [f"LOWDIM_{name.upper()}" for name in Settings.model_fields]
    for name, value in (os.environ if variables is None else variables).items():
        name = name.upper()
        if not name.startswith("LOWDIM_") or name in known or _INJECTED.fullmatch(f"{name}={value}"):
            continue
        if name in _FLAGS:
            raise SettingsError(
                f"{name}{place} is no setting. Use lowdim serve --{name.removeprefix('LOWDIM_').lower()}."
            )
        raise SettingsError(f"{name}{place} is no setting. Did you mean {get_close_matches(name, known, 1, 0)[0]}?")
