"""Calling actors: with a deadline, and with our own errors coming back as themselves."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from cbir_ray.backend.cancellation import Cancelled, checkpoint, until
from cbir_ray.errors import CbirError, UnavailableError
from cbir_ray.serving import sites
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.timings import Timings

log = logging.getLogger("cbir_ray")

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

POLL_SECONDS = 0.25
"""How often a call that waits for an actor checks that it should go on waiting."""


@contextmanager
def reaching(what: str) -> Iterator[None]:
    """Turn the failure of an actor, as opposed to that of its work, into `UnavailableError`."""
    try:
        yield
    except RayTaskError as error:
        raise (error.cause if isinstance(error.cause, CbirError) else error) from None
    except GetTimeoutError:
        raise UnavailableError(f"The {what} did not answer in time.") from None
    except RayError:
        raise UnavailableError(f"The {what} is busy or restarting: try again shortly.") from None


def actor_class(kind: type, **options: Any) -> Any:
    # Task events feed Ray's dashboard, and would cost time in every call.
    options["enable_task_events"] = False
    return ray.remote(**options)(kind)


def singleton(kind: type, settings: Settings, **options: Any) -> Any:
    """Find the deployment's one actor of a class, or start it on the library's node.

    It outlives whoever started it, and Ray restarts it when it dies.
    """
    return (
        actor_class(kind, max_restarts=-1, **sites.BY_LIBRARY, **options)
        .options(
            name=kind.__name__,
            namespace=settings.namespace,
            lifetime="detached",
            get_if_exists=True,
        )
        .remote(settings)
    )


def retire_singletons(settings: Settings, *, keep_current: bool) -> None:
    """End the actors that serve this library, or only those started with other settings."""
    for found in ray.util.list_named_actors(all_namespaces=True):
        ours = found["namespace"].startswith(f"cbir-{settings.library_id}-")
        if ours and not (keep_current and found["namespace"] == settings.namespace):
            ray.kill(ray.get_actor(**found))


class Host(Generic[T]):
    """The base of an actor that holds one plain object, whose methods a `Remote` calls."""

    hosted: T

    def call(self, method: Callable[..., R], /, *args: Any, **kwargs: Any) -> R | None:
        with suppress(Cancelled), until(ray.get_runtime_context().is_canceled):
            return method(self.hosted, *args, **kwargs)
        return None


class Remote(Generic[T]):
    """Calls the object in a `Host`, as in `jobs.call(Jobs.cancel, job)`, with checked types."""

    def __init__(self, actor: Any, name: str, settings: Settings, timings: Timings) -> None:
        self._actor, self._name, self._timings = actor, name, timings
        self._deadline = settings.deadline_seconds

    def call(
        self, method: Callable[Concatenate[T, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        with self._calling(method):
            reply = self._actor.call.remote(method, *args, **kwargs)
            return cast(R, ray.get(reply, timeout=self._deadline))

    def call_cancellably(
        self, method: Callable[Concatenate[T, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Like `call`, but if the caller is cancelled, so are the tasks that the actor started."""
        deadline = time.monotonic() + self._deadline
        with self._calling(method):
            reply = self._actor.call.remote(method, *args, **kwargs)
            while True:
                try:
                    return cast(R, ray.get(reply, timeout=POLL_SECONDS))
                except GetTimeoutError:
                    if time.monotonic() > deadline:
                        raise
                try:
                    checkpoint(0)
                except Cancelled:
                    ray.cancel(reply, recursive=False)
                    raise

    def tell(
        self, method: Callable[Concatenate[T, P], object], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Make a call that may be lost, and do not wait for it."""
        with suppress(RayError):
            self._actor.call.remote(method, *args, **kwargs)

    @contextmanager
    def _calling(self, method: Callable[..., object]) -> Iterator[None]:
        with (
            self._timings.stage(f"{self._name}.{method.__name__}"),
            reaching(f"{self._name} actor"),
        ):
            yield


def forwarded(method: Callable[Concatenate[T, P], R]) -> Callable[Concatenate[Any, P], R]:
    """Make a method with the same signature, which calls `method` through `self.remote`."""

    def forward(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        remote: Remote[T] = self.remote
        return remote.call(method, *args, **kwargs)

    return forward
