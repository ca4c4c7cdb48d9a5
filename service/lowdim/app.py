"""One server process, put together."""

import tempfile
from typing import TYPE_CHECKING

from lowdim.compute.runner import Runner
from lowdim.compute.scratch import Scratch
from lowdim.process import reuse_buffers
from lowdim.settings import Settings

if TYPE_CHECKING:
    from starlette.types import ASGIApp


def create() -> "ASGIApp":
    reuse_buffers()
    settings = Settings()
    scratch = Scratch(settings.data_dir)
    tempfile.tempdir = str(scratch.path)
    runner = Runner(settings, scratch.path, "lowdim.operations.warmup:steps")

    # Imported only now, so that the worker loads its libraries on another core meanwhile.
    from lowdim.api.application import build
    from lowdim.api.service import Service
    from lowdim.operations.warmup import serially
    from lowdim.store.database import Database, database_url

    serially()
    database = Database(database_url(settings.database_url, settings.data_dir))
    database.migrate()
    return build(Service(settings, scratch, runner, database))
