"""What the operator sets, as LOWDIM_* variables."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import psutil
from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from lowdim.host import memory_limit, usable_cores
from lowdim.server.log import Level

# Kubernetes injects these for each Service whose name begins with lowdim. Its …_PORT is an address, never a number.
_INJECTED = re.compile(r"LOWDIM(_\w+)?_(SERVICE_\w+=.*|PORT_\w+=.*|PORT=\w+://.*)")
_FLAGS = ("LOWDIM_HOST", "LOWDIM_PORT", "LOWDIM_WORKERS")


def _split(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _as_prefix(path: str) -> str:
    return f"/{path.strip('/')}".rstrip("/")


def _as_roots(roots: dict[str, str]) -> dict[str, str]:
    return {
        name: root if root.startswith("s3://") else str(Path(root).expanduser().resolve())
        for name, root in roots.items()
    }


def _half_the_memory() -> int:
    return int(min(psutil.virtual_memory().total, memory_limit()) // 2)


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Roots = Annotated[dict[str, str], AfterValidator(_as_roots)]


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
    max_body_bytes: PositiveInt = 2**31
    memory_bytes: PositiveInt = Field(default_factory=_half_the_memory)
    disk_bytes: PositiveInt | None = None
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


def require_known_variables() -> None:
    """Refuse a misspelt setting, which could otherwise start a server with no keys, or on an empty store."""
    known = [f"LOWDIM_{name.upper()}" for name in Settings.model_fields]
    for name, value in os.environ.items():
        name = name.upper()
        if not name.startswith("LOWDIM_") or name in known or _INJECTED.fullmatch(f"{name}={value}"):
            continue
        if name in _FLAGS:
            raise SettingsError(f"{name} is no setting. Use lowdim serve --{name.removeprefix('LOWDIM_').lower()}.")
        raise SettingsError(f"{name} is no setting. Did you mean {get_close_matches(name, known, 1, 0)[0]}?")
