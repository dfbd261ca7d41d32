"""Whatever may go to a cloud node is handed to Ray as plain bytes.

Ray does not clear the padding of any other object that it serialises. Up to 63 bytes for each
array would be scraps of the sender's memory, which has private slides' names and features in it.
Bytes are also the quickest thing for Ray to carry.
"""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def serialise(*values: Any) -> bytes:
    return pickle.dumps(values, pickle.HIGHEST_PROTOCOL)


def deserialise(payload: bytes) -> tuple[Any, ...]:
    """Only for what came through a call between actors, which Ray would have unpickled itself."""
    values: tuple[Any, ...] = pickle.loads(payload)
    return values


def takes_serialised(method: Callable[..., T]) -> Callable[..., T]:
    """Have an actor's method take its arguments serialised, and in no other way."""

    def deserialising(self: Any, *payloads: bytes) -> T:
        return method(self, *(value for payload in payloads for value in deserialise(payload)))

    deserialising.__name__ = method.__name__
    return deserialising
