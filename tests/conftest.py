import os
import shutil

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
