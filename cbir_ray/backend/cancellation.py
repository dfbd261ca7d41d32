"""Lets whoever waits for a long call follow its progress and stop it.

A job, or an HTTP request, runs its call inside `watched`. The workers call `checkpoint` for as long
as they have tasks of that call, so every call that uses them can be stopped without knowing it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[float], None]
"""Is told the share of the tasks that is done, and raises `Cancelled` to stop the call."""


class Cancelled(BaseException):
    """No one wants the result. It is not an `Exception`, so that no error handler swallows it."""


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Send this thread's checkpoints to a watcher."""
    earlier = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(earlier)


@contextmanager
def until(unwanted: Callable[[], bool]) -> Iterator[None]:
    """Raise `Cancelled` from the first checkpoint at which `unwanted` holds."""

    def watcher(share: float) -> None:
        if unwanted():
            raise Cancelled

    with watched(watcher):
        yield


def checkpoint(share: float) -> None:
    if watcher := _watcher.get():
        watcher(share)
