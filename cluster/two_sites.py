"""Serves a library from an on-prem and a cloud site, both on this machine and on loopback.

    python -m cluster.two_sites --library cbir-library

Ray's own autoscaler adds and removes the nodes. `cbir-ray status --server URL` shows them.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import yaml

from cbir_ray.errors import CbirError
from cbir_ray.serving import janitor, runtime
from cbir_ray.serving.server import Listener, serve
from cbir_ray.serving.settings import Settings

HERE = Path(__file__).parent

# Ray's defaults take a minute to give a frozen node up.
HEALTH_CHECKS = {
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "2000",
    "RAY_health_check_failure_threshold": "3",
}


@contextlib.contextmanager
def two_sites(config_file: Path) -> Iterator[None]:
    with (
        runtime.private_environment() as folder,
        runtime.reserved_port() as port,
        runtime.reserved_port() as client_port,
    ):
        config = yaml.safe_load(config_file.read_text())
        address = config["provider"]["gcs_address"] = f"127.0.0.1:{port}"
        (folder / "cluster.yaml").write_text(yaml.safe_dump(config))
        head_id = config["provider"]["head_node_id"]
        environment = {
            **os.environ,
            **HEALTH_CHECKS,
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "1",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "RAY_CLOUD_INSTANCE_ID": head_id,
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head_id,
        }
        options = {
            "port": port,
            "num-cpus": config["available_node_types"][config["head_node_type"]]["resources"][
                "CPU"
            ],
            "labels": "site=onprem,library=yes",
            "include-dashboard": "false",
            "dashboard-agent-listen-port": 0,
            "ray-client-server-port": client_port,
            "min-worker-port": 0,
            "max-worker-port": 0,
            "object-store-memory": runtime.OBJECT_STORE_BYTES,
            "autoscaling-config": folder / "cluster.yaml",
            "temp-dir": folder,
        }
        start = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"]
        head = subprocess.Popen(
            start + [f"--{name}={value}" for name, value in options.items()],
            env=environment,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            while not (folder / "ray_current_cluster").exists():
                if head.poll() is not None:
                    raise CbirError("Ray's head node did not start.")
                time.sleep(0.1)
            with runtime.joined_ray(address, loopback=True):
                yield
        finally:
            # Repeated, as the autoscaler may have been starting a node.
            while processes := in_session(head.pid):
                janitor.end(processes)


def in_session(leader: int) -> list[psutil.Process]:
    """Find all that the head node started. Its worker nodes would outlive it."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--library", type=Path, default=Path("cbir-library"))
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--settings", type=Path, default=HERE / "two-sites-settings.yaml")
    parser.add_argument("--cluster", type=Path, default=HERE / "two-sites.yaml")
    args = parser.parse_args()
    try:
        serve(
            Settings.read(args.settings, library=args.library),
            Listener(port=args.port),
            cluster=two_sites(args.cluster),
            ready=lambda url: print(f"Serving on {url}", flush=True),
        )
    except CbirError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
