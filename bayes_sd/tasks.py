"""Independent tasks: where they run, and how they report progress."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[str, float, float], None]
"""Called with what is being done, how much of it is done, and how much there is."""


def silent(label: str, done: float, total: float) -> None:
    """Report no progress."""


@dataclass
class Runner:
    """Runs tasks on any `concurrent.futures` executor, or in this process when it has none."""

    executor: Executor | None = None
    progress: Progress = silent
    _worker_seconds: float = field(default=0.0, init=False)

    @property
    def cpu_seconds(self) -> float:
        """CPU time of this process and of all tasks that workers have finished."""
        return time.process_time() + self._worker_seconds

    def each(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
    ) -> Iterator[tuple[int, Result]]:
        """Yield (index, function(items[index])) as tasks finish. They start in the order given."""
        results = self._finished(function, items)
        for done in range(len(items) + 1):
            if label and items:
                self.progress(label, done, len(items))
            if done < len(items):
                yield next(results)

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
    ) -> list[Result]:
        """The results of `each`, in the order of the items."""
        results = dict(self.each(function, items, label))
        return [results[index] for index in range(len(items))]

    def _finished(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        if self.executor is None:
            for index, item in enumerate(items):
                yield index, _run(function, item)[0]
            return
        pending = {self.executor.submit(_run, function, item): i for i, item in enumerate(items)}
        try:
            for future in as_completed(list(pending)):
                result, seconds = future.result()
                self._worker_seconds += seconds
                yield pending.pop(future), result
        finally:
            for future in pending:
                future.cancel()


def available_cores() -> int:
    """The cores that this process may use, which a scheduler or `taskset` may have narrowed."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def local_runner(workers: int | None = None, progress: Progress = silent) -> Iterator[Runner]:
    """A runner with one single-threaded process per core, none of which outlives this one."""
    workers = workers or available_cores()
    with threadpool_limits(1):
        if workers == 1:
            yield Runner(None, progress)
            return
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
        try:
            yield Runner(pool, progress)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _run(function: Callable[[Item], Result], item: Item) -> tuple[Result, float]:
    start = time.process_time()
    # One BLAS thread: cores are shared out by task, and results do not depend on their number.
    with threadpool_limits(1):
        return function(item), time.process_time() - start


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
