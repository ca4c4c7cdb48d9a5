import json
import os
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

# Tests run side by side, and idle BLAS threads that spin would starve each other. It must be set before NumPy loads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

import pytest
from hypothesis import HealthCheck, settings

from tests.harness.peers import Postgres, postgres_folder
from tests.harness.server import Server

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the tests whose tools are missing")


@pytest.fixture(scope="session")
def need(request):
    """Gives the path of a program, or skips the test."""

    def find(*names, found=None):
        if found := found or next(filter(None, map(shutil.which, names)), None):
            return found
        return (pytest.fail if request.config.getoption("--no-skips") else pytest.skip)(f"{names[0]} is not installed")

    return find


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store"), allowed_hosts="pca.example") as server:
        yield server


@pytest.fixture(scope="session")
def board(tmp_path_factory):
    """An origin that `keyed` admits, and the folder that it serves."""
    folder = tmp_path_factory.mktemp("board")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", folder
        server.shutdown()


@pytest.fixture(scope="session")
def keyed(tmp_path_factory, board):
    """A server with a key of each scope in the space `lab`, and others. Each entry's key is its name."""
    entries = [{"name": scope, "space": "lab", "allow": scope} for scope in ("apply", "read", "compute", "write")]
    entries += [{"name": "colleague", "space": "lab", "allow": ["apply", "compute"]}]
    entries += [{"name": "shop", "space": "shop", "roots": ["till"]}]
    secrets, roots = (
        tmp_path_factory.mktemp("secrets"),
        {name: tmp_path_factory.mktemp(name) for name in ("lake", "till")},
    )
    (secrets / "LOWDIM_KEYS").write_text(json.dumps([entry | {"key": entry["name"]} for entry in entries]))
    for root in roots.values():
        (root / "rows.csv").write_text("a,b\n1,2\n3,5\n4,4\n")
    settings = {
        "api_keys": "full-1, full-2",
        "read_keys": "read-1",
        "cors_origins": f"https://board.example,{board[0]}",
    }
    settings |= {"secrets_dir": secrets, "sources": json.dumps(roots, default=str)}
    with Server(tmp_path_factory.mktemp("store"), **settings) as server:
        yield server


@pytest.fixture(scope="session")
def postgres(need):
    need("PostgreSQL", found=postgres_folder())
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request, tmp_path_factory):
    """Makes the URL of an empty database."""
    if request.param == "sqlite":
        return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/store.sqlite3"
    return request.getfixturevalue("postgres").new_database
