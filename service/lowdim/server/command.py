"""The commands that run or look after a server."""

import os
import secrets
import sys
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import orjson
import uvicorn
from pydantic import ValidationError
from pydantic_settings import SettingsError

from lowdim import __version__
from lowdim.server.locks import locked
from lowdim.server.settings import Settings, require_known_variables
from lowdim.server.supervisor import Supervisor
from lowdim.server.workers.scratch import Scratch, room_to_start


def read_settings() -> Settings:
    """Read the LOWDIM_ variables, or end the program with what is wrong with them."""
    try:
        require_known_variables()
        return Settings()
    except ValidationError as error:
        sys.exit(
            "\n".join(f"lowdim: LOWDIM_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        )
    except SettingsError as error:
        sys.exit(f"lowdim: {error}")


def serve(settings: Settings, host: str, port: int, workers: int) -> None:
    """Run the service until it is told to stop."""
    _require_extra("postgres", "psycopg", needed=(settings.database_url or "").startswith("postgres"))
    _require_extra("dask", "distributed", needed=bool(settings.dask_scheduler))
    print(f"lowdim {__version__} keeps its files in {settings.data_dir}", file=sys.stderr)
    if not (_is_loopback(host) or settings.all_keys):
        key = os.environ["LOWDIM_API_KEYS"] = _kept_key(settings.data_dir)
        print(f"lowdim listens beyond this machine, so it needs a key. Send: Authorization: Bearer {key}", flush=True)
    if workers > 1:
        with room_to_start(settings):
            scratch = Scratch(settings.data_dir)
            for folder in scratch.abandoned():  # The last run's metrics leave their room to this one's.
                for file in folder.glob("*.db"):
                    file.unlink(missing_ok=True)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(scratch.path)
    run: Any = _supervise if workers > 1 else uvicorn.run
    run(
        "lowdim.server.app:create",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        http="lowdim.server.connections:Connection",
        ws="none",
        lifespan="on",
        access_log=False,
        log_level=settings.log_level,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than proxies keep theirs, so that they never reuse a closed connection.
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=60,
    )


def _supervise(application: str, **options: Any) -> None:
    Supervisor(uvicorn.Config(application, **options)).run()


def backup(settings: Settings, file: Path) -> None:
    """Copy the SQLite store to a new file."""
    from lowdim.server.store.database import Database
    from lowdim.server.store.urls import database_url

    Database(database_url(settings.database_url, settings.data_dir)).copy_to(file)


def print_openapi() -> None:
    """Print the OpenAPI document."""
    from lowdim.server.application import describe

    sys.stdout.buffer.write(orjson.dumps(describe(), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def _require_extra(extra: str, module: str, *, needed: bool) -> None:
    if needed and find_spec(module) is None:
        sys.exit(f"lowdim: these settings need an extra. In a clone of lowdim, run: pip install '.[{extra}]'")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _kept_key(data_dir: Path) -> str:
    data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    file = data_dir / "api-key"
    with locked(file):  # Which makes it readable by its owner alone.
        if not file.read_text().strip():
            file.write_text(secrets.token_urlsafe(32) + "\n")
        return file.read_text().strip()
