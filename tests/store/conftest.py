from contextlib import ExitStack

import pytest

from tests.harness.server import Server


@pytest.fixture(scope="module")
def url(new_database):
    return new_database()


@pytest.fixture(scope="module")
def replicas(url, tmp_path_factory):
    """They start at once, on an empty store."""
    with ExitStack() as stack:
        servers = [
            stack.enter_context(Server(tmp_path_factory.mktemp("replica"), wait=False, database_url=url)) for _ in "ab"
        ]
        for server in servers:
            server.until_ready()
        yield servers
