"""Several server processes on one port, which end with their parent."""

import multiprocessing
import os
import signal
import sys
import threading

from typing_extensions import override
from uvicorn.config import STARTUP_FAILURE, Config
from uvicorn.supervisors.multiprocess import Multiprocess, Process

MOST_FAILED_STARTS = 3


class Supervisor(Multiprocess):
    """Replaces a process that dies, and gives up when several in a row die before they have served."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, [config.bind_socket()])
        self._served, self._unproven = set[Process](), set[Process]()

    @override
    def run(self) -> None:
        super().run()
        if self._keeps_failing() or any(process.exitcode == STARTUP_FAILURE for process in self.processes):
            print("lowdim: the server's processes failed to start.", file=sys.stderr)
            sys.exit(STARTUP_FAILURE)

    @override
    def keep_subprocess_alive(self) -> None:
        self._served &= set(self.processes)
        for process in set(self.processes) - self._served:
            self._unproven.add(process)
            if process.wait_until_ready(0.5):
                self._served.add(process)
                self._unproven.clear()
        if self._keeps_failing():
            self.should_exit.set()
        super().keep_subprocess_alive()

    def _keeps_failing(self) -> bool:
        return len(self._unproven - set(self.processes)) >= MOST_FAILED_STARTS


def end_with_parent() -> None:
    """Drain and stop when the supervisor dies, if there is one. Its death closes a pipe, on any system."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=watch, daemon=True).start()
