"""Threads within one solve. Each amplitude is summed by one thread in a fixed order, so results do
not depend on their number. Tasks that run side by side have one each."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")
_TEAM: ContextVar[tuple[Executor | None, int]] = ContextVar("team", default=(None, 1))


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    with ThreadPoolExecutor(count) as pool, threadpool_limits(1):
        token = _TEAM.set((pool if count > 1 else None, count))
        try:
            yield
        finally:
            _TEAM.reset(token)


def thread_count() -> int:
    return _TEAM.get()[1]


def for_each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """They start in the order given."""
    pool = _TEAM.get()[0]
    return list((pool.map if pool else map)(function, items))


def share_out(kernel: Callable[..., None], *arguments: object) -> None:
    """Call a kernel in each thread, with that thread's number and the count as last arguments."""
    count = thread_count()
    for_each(lambda thread: kernel(*arguments, thread, count), range(count))
