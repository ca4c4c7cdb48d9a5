"""The `lowdim` command."""

import argparse
import os
import secrets
import sys
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from pydantic import ValidationError
from pydantic_settings import SettingsError

from lowdim import __version__
from lowdim.errors import Problem
from lowdim.server.locks import locked
from lowdim.server.settings import Settings, require_known_variables
from lowdim.server.workers.scratch import Scratch


def main() -> None:
    parser = argparse.ArgumentParser(prog="lowdim", description="PCA and PCoA as a REST service.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    serving = commands.add_parser("serve", help="run the service", epilog="Other settings are LOWDIM_* variables.")
    serving.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serving.add_argument("--port", type=int, default=8000, help="(default: %(default)s)")
    serving.add_argument("--workers", type=int, default=1, help="server processes (default: %(default)s)")
    commands.add_parser("backup", help="copy the SQLite store, even while it is served").add_argument("file", type=Path)
    commands.add_parser("openapi", help="print the OpenAPI document")
    arguments = parser.parse_args()
    try:
        match arguments.command:
            case "serve":
                require_known_variables()
                serve(Settings(), arguments.host, arguments.port, arguments.workers)
            case "backup":
                require_known_variables()
                backup(Settings(), arguments.file)
            case "openapi":
                print_openapi()
    except ValidationError as error:
        sys.exit(
            "\n".join(f"lowdim: LOWDIM_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        )
    except (Problem, SettingsError, OSError) as error:
        sys.exit(f"lowdim: {error}")


def serve(settings: Settings, host: str, port: int, workers: int) -> None:
    _require_extra("postgres", "psycopg", needed=(settings.database_url or "").startswith("postgres"))
    _require_extra("dask", "distributed", needed=bool(settings.dask_scheduler))
    print(f"lowdim {__version__} keeps its files in {settings.data_dir}", file=sys.stderr)
    if not (_is_loopback(host) or settings.api_keys or settings.read_keys):
        key = os.environ["LOWDIM_API_KEYS"] = _kept_key(settings.data_dir)
        print(f"lowdim listens beyond this machine, so it needs a key. Send: Authorization: Bearer {key}", flush=True)
    if workers > 1:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(Scratch(settings.data_dir).path)
    uvicorn.run(
        "lowdim.server.app:create",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        http="lowdim.server.protocol:DecliningUpgrades",
        ws="none",
        lifespan="on",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than proxies keep theirs, so that they never reuse a closed connection.
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=60,
    )


def backup(settings: Settings, file: Path) -> None:
    from lowdim.server.store.database import Database, database_url

    Database(database_url(settings.database_url, settings.data_dir)).copy_to(file)


def print_openapi() -> None:
    import orjson

    from lowdim.server.openapi import document
    from lowdim.server.routes import ROUTES

    sys.stdout.buffer.write(orjson.dumps(document(ROUTES), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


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
