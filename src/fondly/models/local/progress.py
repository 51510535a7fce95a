"""A progress bar for the first start, drawn only on a terminal."""

import sys
from typing import TYPE_CHECKING

from fondly.models.status import ModelStatus

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar:
    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._state = ""

    def show(self, status: ModelStatus) -> None:
        if status.state != self._state:
            self.close()
            self._state = status.state
            if status.state in ("downloading", "converting") and sys.stderr and sys.stderr.isatty():
                self._bar = _start(f"{status.state.capitalize()} the chat model (once)")
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=status.progress)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start(label: str) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    bar.add_task(label, total=1)
    bar.start()
    return bar
