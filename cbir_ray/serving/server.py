"""Runs a server until it is told to stop."""

import contextlib
import logging
import signal
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.tokens import list_tokens
from cbir_ray.client import Client
from cbir_ray.errors import InvalidError, UnavailableError
from cbir_ray.serving import runtime
from cbir_ray.serving.http.access import is_loopback
from cbir_ray.serving.settings import Settings

_APPLICATION = "cbir-ray"
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Listener:
    """Where a server takes requests."""

    host: str = "127.0.0.1"
    port: int = 8000
    """0 picks a free one."""
    tls: Path | None = None
    """A PEM file that holds the certificate chain and its private key."""

    def checked(self, library: Path) -> "Listener":
        """Refuse what would be unsafe or would fail later, and settle the port."""
        with closing(Catalog(library)) as catalog:
            if not is_loopback(self.host) and not list_tokens(catalog):
                raise InvalidError(
                    f"Listening on {self.host} needs a token first: "
                    "run `cbir-ray tokens add NAME --admin`."
                )
        try:
            if self.tls:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls, password="")
        except OSError as error:
            raise InvalidError(
                f"{self.tls} should hold a certificate and its unencrypted key, as PEM: {error}."
            ) from None
        try:
            # Serve itself would share a port with another server, and say nothing.
            with runtime.reserved_port(self.host, self.port) as port:
                return Listener(self.host, port, self.tls)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", error)
            raise UnavailableError(f"Cannot listen on {self.url}: {cause}.") from None

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"


def serve(
    settings: Settings,
    listener: Listener | None = None,
    *,
    cluster: AbstractContextManager[None] | None = None,
    ready: Callable[[str], None] = print,
) -> None:
    """Serve until SIGTERM or Ctrl-C, and then end all that was started. Call it before importing
    Ray, from the main thread.

    `cluster` is a connection such as `runtime.joined_ray`; without one, Ray runs on this machine
    alone. `ready` is given the server's address once every slide can be searched.
    """
    for peer in settings.peers:
        # A wrong token file or certificate is easier to understand now than from an actor.
        Client(str(peer.url), peer.token(), trust=peer.trust).close()
    listener = (listener or Listener()).checked(settings.library)
    alone = cluster is None
    if cluster is None:
        settings, cluster = settings.for_one_machine(), runtime.local_ray()
    port = runtime.reserved_port(listener.host, listener.port)
    with _until_signalled(), port, cluster, _deployed(settings, listener, alone=alone):
        _await_shards(settings)
        ready(listener.url)
        while True:
            time.sleep(3600)


class _Stopped(BaseException):
    pass


def _stop(*_: object) -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise _Stopped


@contextmanager
def _until_signalled() -> Iterator[None]:
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    for number in _SIGNALS:
        # Under nohup, a hang-up is to stay ignored.
        if number != signal.SIGHUP or before[number] != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        yield
    except (_Stopped, SystemExit):
        pass
    except Exception:
        # Raised inside Ray's compiled code, `_Stopped` comes out as some other error.
        if signal.getsignal(signal.SIGTERM) != signal.SIG_IGN:
            raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _deployed(settings: Settings, listener: Listener, *, alone: bool) -> Iterator[None]:
    # Ray has put in a handler of its own.
    signal.signal(signal.SIGTERM, _stop)

    from ray import serve as ray_serve
    from ray.serve.exceptions import RayServeException

    from cbir_ray.serving.actors import start_actors
    from cbir_ray.serving.ingress import application
    from cbir_ray.serving.remote import retire_singletons
    from cbir_ray.serving.sites import library_node

    logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.WARNING)
    app = application(settings)
    # Requests must not pass through a head node that is elsewhere.
    proxies = "HeadOnly" if library_node().head else "EveryNode"
    http: dict[str, Any] = {"host": listener.host, "port": listener.port}
    if listener.tls:
        http["ssl_certfile"] = http["ssl_keyfile"] = str(listener.tls.resolve())
    logs = {"enable_access_log": False, "log_level": "WARNING"}
    try:
        # They warm up while Serve starts.
        start_actors(settings)
        ray_serve.start(proxy_location=proxies, http_options=http, logging_config=logs)
        ray_serve.run(app, name=_APPLICATION, logging_config=logs)
        yield
    finally:
        # Either lets the requests in hand finish.
        if alone:
            with contextlib.suppress(RayServeException):
                ray_serve.delete(_APPLICATION)
        else:
            ray_serve.shutdown()
        retire_singletons(settings, keep_current=False)


def _await_shards(settings: Settings) -> None:
    import ray

    from cbir_ray.serving.actors import start_actors
    from cbir_ray.serving.remote import log

    supervisor, began, said = start_actors(settings)["supervisor"], time.monotonic(), set()
    while not ray.get(supervisor.is_ready.remote()):
        replicas = ray.get(supervisor.describe.remote()).replicas
        warm = {replica.shard for replica in replicas if replica.state == "serving"}
        cold = [replica for replica in replicas if replica.shard not in warm]
        for replica in cold:
            note = replica.problem
            if not replica.node and time.monotonic() - began > settings.deadline_seconds / 2:
                note = f"No node labelled site=onprem has {settings.replica_cpus:g} CPU free."
            if note and (replica.shard, note) not in said:
                said.add((replica.shard, note))
                log.warning("Shard %s cannot start yet. %s", replica.shard, note)
        time.sleep(0.1)
