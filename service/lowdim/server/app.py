"""One server process, put together."""

import shutil
import tempfile
from importlib import import_module
from typing import TYPE_CHECKING

from lowdim.server import log
from lowdim.server.process import reuse_buffers
from lowdim.server.settings import Settings
from lowdim.server.supervisor import end_with_parent
from lowdim.server.workers.runner import Runner
from lowdim.server.workers.scratch import Scratch, room_to_start
from lowdim.spool import disk, remove_in_background

if TYPE_CHECKING:
    from starlette.types import ASGIApp

LEAST_DISK = 2**30  # A server that starts on a full disk can work once there is room.


def create() -> "ASGIApp":
    """Make the application. uvicorn calls this once in each server process."""
    end_with_parent()
    reuse_buffers()
    remove_in_background()
    settings = Settings()
    log.configure(settings.log_level)
    with room_to_start(settings):
        scratch = Scratch(settings.data_dir)
        import_module("lowdim.server.metrics")  # With several processes, it makes files.
    tempfile.tempdir = str(scratch.path)
    disk.folder = scratch.path.parent
    disk.n_bytes = settings.disk_bytes or max(shutil.disk_usage(scratch.path).free // 2, LEAST_DISK)
    runner = Runner(settings, scratch.path)

    # Imported only now, so that the worker loads its libraries on another core meanwhile.
    from lowdim.server.application import build
    from lowdim.server.service import Service
    from lowdim.server.store.database import Database
    from lowdim.server.store.urls import database_url
    from lowdim.server.tasks.warmup import for_event_loop

    for_event_loop()
    database = Database(database_url(settings.database_url, settings.data_dir))
    database.migrate()
    return build(Service(settings, scratch, runner, database))
