"""Where tasks run, and where their results are cached."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import loky
import platformdirs
from threadpoolctl import threadpool_limits

from bayes_sd.errors import InputError
from bayes_sd.formats.records import FolderStore
from bayes_sd.tasks import Progress, Runner, silent

_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Workers keep determinant tables between tasks, which loky would take for a leak.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
}


def cache_folder() -> Path:
    return Path(os.environ.get("BAYES_SD_CACHE") or platformdirs.user_cache_dir("bayes_sd"))


@contextmanager
def open_runner(
    *, workers: int | None = None, scheduler: str | None = None, progress: Progress = silent
) -> Iterator[Runner]:
    """A runner on the user's cache, with one process for each core that this one may use.

    With the address of a Dask `scheduler`, tasks run on its workers instead. Only this process
    touches the cache, so they need no shared file system.
    """
    if workers is not None and scheduler is not None:
        raise InputError(
            "Give --workers or --scheduler, not both: a Dask cluster has its own workers."
        )
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    # loky honours CPU affinity and container quotas. A Dask client is often on a login node.
    cores = 1 if scheduler else min(workers or loky.cpu_count(), loky.cpu_count())
    executor = _dask(scheduler) if scheduler else _local(cores)
    try:
        with threadpool_limits(1), executor as started:
            yield Runner(started, progress, FolderStore(cache_folder()), cores)
    except BrokenExecutor:
        raise InputError(
            "A worker was killed, most likely for lack of memory. What was finished is saved: run "
            "the same command again, with fewer --workers."
        ) from None


def running(runner: Runner | None) -> AbstractContextManager[Runner]:
    """The given runner or, without one, a new one on all cores."""
    return open_runner() if runner is None else nullcontext(runner)


@contextmanager
def _local(workers: int) -> Iterator[Executor | None]:
    if workers == 1:
        yield None
        return
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)  # Idle ones too would take a second to unload PyMC.


@contextmanager
def _dask(address: str) -> Iterator[Executor]:
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. Install this package with its "dask" extra.'
        ) from None
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    # Some tasks carry tens of MB of draws, once each. Dask's advice on that is not for our users.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}):
        yield client.get_executor(pure=False)


def _start_worker(parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=exit_with_parent, daemon=True).start()
