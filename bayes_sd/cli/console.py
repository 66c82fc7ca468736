"""Progress on standard error, and tables and JSON on standard output."""

import io
import json
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayes_sd.tasks import Progress, Runner

_LOG_INTERVAL = 15
"""Seconds between progress lines, when standard error is a file."""


class _Pipe(io.FileIO):
    """Once its reader has left, as `head` does, the work goes on and the output is dropped."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream is getattr(sys, f"__{name}__"):
            if not stream.isatty():
                pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
                stream = io.TextIOWrapper(pipe, stream.encoding, line_buffering=True)
                setattr(sys, name, stream)
            stream.reconfigure(errors="replace")  # Not every terminal has Greek letters.


@contextmanager
def runner_with_progress(workers: int | None, scheduler: str | None) -> Iterator["Runner"]:
    from bayes_sd.results.workers import open_runner

    with (
        _progress() as progress,
        open_runner(workers=workers, scheduler=scheduler, progress=progress) as runner,
    ):
        yield runner


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=1))


def print_paths(paths: Sequence[Path], as_json: bool) -> None:
    """Say which files were written."""
    if as_json:
        print_json({"files": [str(path) for path in paths]})
    else:
        print("Wrote", *(paths if len(paths) < 6 else (paths[0], "…", *paths[-2:])))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)
) -> None:
    """Columns never wrap or shorten, so the output can be read by a script or pasted anywhere."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="left" if number in left else "right")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=400).print(table)


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    for name, text in fields:
        print(
            textwrap.fill(
                text,
                100,
                initial_indent=f"{name:<14}",
                subsequent_indent=" " * 14,
                break_long_words=False,
                break_on_hyphens=False,
            )
        )


@contextmanager
def _progress() -> Iterator["Progress"]:
    if not sys.stderr.isatty():
        yield _Log()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    bars: dict[str, progress.TaskID] = {}
    with progress.Progress(
        *columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=4
    ) as display:

        def update(label: str, done: float, total: float) -> None:
            if label not in bars:
                bars[label] = display.add_task(label)
            if done == 0:
                display.reset(bars[label])
            display.update(bars[label], completed=done, total=total)

        yield update


class _Log:
    """A step that comes again and again, as for each nucleus, says its start and end only once."""

    def __init__(self) -> None:
        self._said, self._time = set[tuple[str, bool]](), 0.0

    def __call__(self, label: str, done: float, total: float) -> None:
        event = label, done == total
        if event not in self._said or time.monotonic() > self._time + _LOG_INTERVAL:
            self._said.add(event)
            self._time = time.monotonic()
            print(f"{label}: {done / total:.0%}", file=sys.stderr, flush=True)
