"""Records the decoder calls in progress, so that a watchdog can name the slide that hangs."""

from collections.abc import Iterator
from contextlib import contextmanager

from cbir_ray.errors import InvalidError

under_way: dict[object, str] = {}
"""The slide's path for each call. The keys only tell calls apart."""


@contextmanager
def decoding(path: str) -> Iterator[None]:
    call = object()
    under_way[call] = path
    try:
        yield
    except OSError as error:
        raise InvalidError(f"{path} cannot be read: {error.strerror}.") from None
    finally:
        del under_way[call]
