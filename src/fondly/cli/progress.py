"""Shows how far a long job has got: as a bar in a terminal, and as an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fondly.cli.common import err

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def counting(label: str) -> Iterator[Callable[[int, int], None]]:
    if err.is_terminal:
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=err, transient=True
        ) as bar:
            task = bar.add_task(label, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    due = 0.0

    def write_line(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due or done == total:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            err.print(f"{label}: {done:,} of {total:,}")

    yield write_line
