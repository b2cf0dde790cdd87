"""Saying so while a cluster has no machine for the job's workers. Ray waits for one in silence."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta

log = logging.getLogger(__name__)

LOOK_EVERY_S = 5
REMIND_EVERY_S = 300


class MachineWatch:
    def __init__(self, has_machine: Callable[[], bool], lack: str) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(has_machine, lack), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _watch(self, has_machine: Callable[[], bool], lack: str) -> None:
        while not self._stopped.wait(LOOK_EVERY_S):
            if has_machine():
                continue
            log.warning("%s any more. Work that needs one waits; if you stop the job, the same command resumes.", lack)
            lost_at = said_at = time.monotonic()
            while not has_machine():
                if self._stopped.wait(LOOK_EVERY_S):
                    return
                if time.monotonic() - said_at > REMIND_EVERY_S:
                    said_at = time.monotonic()
                    log.warning("%s, after %s of waiting.", lack, timedelta(seconds=round(said_at - lost_at)))
            log.info("The cluster has a machine for a worker again.")
