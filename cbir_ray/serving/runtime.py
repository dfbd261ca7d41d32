"""Starts a Ray that keeps to this machine, and ends everything that it started.

Left alone, Ray contacts cloud metadata addresses, a usage server and a public DNS address, and
listens on every interface. Ray reads these settings on import, so this module imports it late.
"""

import logging
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from cbir_ray.errors import InvalidError, UnavailableError
from cbir_ray.serving import janitor

LIBRARY_LABELS = {"site": "onprem", "library": "yes"}
OBJECT_STORE_BYTES = 256 * 2**20

TUNING = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    # Ray would run searches at a low priority. Only our workers lower theirs.
    "RAY_worker_niceness": "0",
    # Under `uv run`, Ray would upload the whole working folder, slides included.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": "cbir_ray.serving.http.front.middleware",
    # The ingress never blocks its event loop, so Serve needs no loops of its own around it.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_LOG_TO_STDERR": "0",
    # On a busy machine the proxy takes longer to start than the 5 s that Serve would give it.
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
}
"""What every node of ours runs with. The deployment files repeat it, which a test checks."""

_ONE_MACHINE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "PYTHONWARNINGS": "ignore::DeprecationWarning",
    # The janitor knows Ray's processes by their environment, which their titles would overwrite.
    "SPT_NOENV": "1",
    # Nothing reads Ray's own metrics here.
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}
_LOOPBACK = {"worker_process_setup_hook": f"{__name__}.keep_replicas_on_loopback"}


def keep_replicas_on_loopback() -> None:
    """Each Serve replica opens a gRPC port on every interface, and has no setting for it."""
    from ray._common import tls_utils

    add_port: Any = tls_utils.add_port_to_grpc_server

    def on_loopback(server: Any, address: str) -> Any:
        return add_port(server, address.replace("[::]", "127.0.0.1"))

    tls_utils.add_port_to_grpc_server = on_loopback


@contextmanager
def private_environment() -> Iterator[Path]:
    """Set up this process for a Ray of its own, and give the folder for that Ray's files."""
    if "ray" in sys.modules and os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") != "0":
        raise InvalidError("Ray was imported before the server could keep it to this machine.")
    before = dict(os.environ)
    # Sockets go in this folder, and their paths have to be short.
    temporary = tempfile.TemporaryDirectory(prefix="cbir-", dir="/tmp", ignore_cleanup_errors=True)
    with temporary as home, janitor.watching(Path(home)):
        # Ray opens its folder to every user, so that lies inside one which only we can enter.
        (folder := Path(home, "ray")).mkdir()
        # Without this file Ray probes metadata addresses, even with usage reports turned off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        # AWS profiles and their cached logins are looked for in the home folder.
        Path(home, ".aws").symlink_to(Path.home() / ".aws")
        os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        os.environ.update(TUNING | _ONE_MACHINE, HOME=home, RAY_AUTH_TOKEN=secrets.token_hex(32))
        os.environ.pop("RAY_ADDRESS", None)
        try:
            yield folder
        finally:
            os.environ.clear()
            os.environ.update(before)


@contextmanager
def local_ray() -> Iterator[None]:
    """Run one on-prem node, on loopback."""
    with private_environment() as folder:
        import ray

        earlier = set(psutil.Process().children(recursive=True))
        try:
            ray.init(
                address="local",
                labels=LIBRARY_LABELS,
                include_dashboard=False,
                object_store_memory=OBJECT_STORE_BYTES,
                runtime_env=_LOOPBACK,
                logging_level=logging.ERROR,
                _temp_dir=str(folder),
            )
            yield
        finally:
            started = set(psutil.Process().children(recursive=True)) - earlier
            ray.shutdown()
            janitor.end(started)


@contextmanager
def joined_ray(address: str, *, loopback: bool = False) -> Iterator[None]:
    """Connect to a cluster that is already running, from the library's node."""
    os.environ.update({"RAY_AUTH_MODE": "token"} | dict(os.environ) | TUNING)
    import ray

    runtime_env = {"env_vars": TUNING, **(_LOOPBACK if loopback else {})}
    try:
        ray.init(address=address, runtime_env=runtime_env, logging_level=logging.ERROR)
    except ConnectionError as error:
        raise UnavailableError(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def reserved_port(host: str = "127.0.0.1", port: int = 0) -> Iterator[int]:
    """Keep a port for a listener that starts later, or one of Ray's sockets may be given it."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((host, port))
        yield holder.getsockname()[1]
