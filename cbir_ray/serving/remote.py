"""Calling actors: with a deadline, and with our own errors coming back as themselves."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from cbir_ray.errors import CbirError, UnavailableError
from cbir_ray.serving import sites
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.timings import Timings

log = logging.getLogger("cbir_ray")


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


class Shell:
    """The base of an actor that only passes calls on to a plain object."""

    inner: Any

    def call(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return getattr(self.inner, method)(*args, **kwargs)


class Proxy:
    """Stands in for the plain object inside a `Shell`."""

    def __init__(self, actor: Any, name: str, settings: Settings, timings: Timings) -> None:
        self._actor, self._name, self._timings = actor, name, timings
        self._deadline = settings.deadline_seconds

    def tell(self, method: str, *args: Any) -> None:
        """Make a call that may be lost, and do not wait for it."""
        with suppress(RayError):
            self._actor.call.remote(method, args, {})

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._timings.stage(f"{self._name}.{method}"), reaching(f"{self._name} actor"):
                return ray.get(
                    self._actor.call.remote(method, args, kwargs), timeout=self._deadline
                )

        return call
