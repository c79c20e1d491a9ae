"""Progress of a long job: a bar on a terminal, and otherwise a line now and then, for whoever reads the log."""

import logging
import time

from tqdm import tqdm

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, task: str, total: int) -> None:
        self._task = task
        self._total = total
        self._done = 0
        self._started = self._reported = time.monotonic()
        layout = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"
        self._bar = tqdm(desc=task, total=total, disable=None, leave=False, bar_format=layout, smoothing=0)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def advance(self, amount: int = 1) -> None:
        self._bar.update(amount)
        self._done = self._done + amount
        now = time.monotonic()
        if self._bar.disable and now - self._reported > SECONDS_BETWEEN_LINES and 0 < self._done < self._total:
            self._reported = now
            left = (now - self._started) * (self._total / self._done - 1)
            log.info("%s: %d%%, %s left", self._task, 100 * self._done // self._total, tqdm.format_interval(left))
