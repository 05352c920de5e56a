"""Uvicorn's supervisor of several workers, which on SIGHUP has them reload the settings file in place."""

import logging
import os
import signal
from collections.abc import Callable

from uvicorn import Config
from uvicorn.supervisors.multiprocess import Multiprocess

from app.log import log_event


class Supervisor(Multiprocess):
    """The parent of the workers. `reload` says whether the file is good; without one, SIGHUP restarts them in turn."""

    def __init__(self, config: Config, reload: Callable[[], bool] | None) -> None:
        super().__init__(config, [config.bind_socket()])
        self._reload = reload

    def keep_subprocess_alive(self) -> None:
        before = list(self.processes)
        super().keep_subprocess_alive()
        for process in before:
            if process not in self.processes:
                text = f"The worker {process.pid} ended with code {process.exitcode}, and another takes its place"
                log_event("worker_replaced", text, logging.WARNING, code=process.exitcode)

    def handle_hup(self) -> None:
        if self._reload is None:
            super().handle_hup()
        elif self._reload():
            # A worker that is still starting dies of the signal, and its replacement starts with the new file.
            for process in self.processes:
                if process.pid is not None and process.exitcode is None:
                    os.kill(process.pid, signal.SIGHUP)
