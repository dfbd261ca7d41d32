"""Measures the two-site cluster on generated smears, and draws what its autoscaler did.

    python -m load_tests.two_sites load     Locust's load rises and falls
    python -m load_tests.two_sites scan     a backlog of scan tasks recruits the cloud
    python -m load_tests.two_sites faults   seconds until answers are whole again

The nodes share this machine's cores, so the plots show where work went, not a gain in speed.
"""

import argparse
import csv
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import yaml
from matplotlib.figure import Figure

from cbir_ray import Client
from load_tests.servers import ROOT, TWO_SITES, eventually, started, under_load
from tests.serving.faults import Reviewer, await_recovery, check_every_answer, processes_of, send
from tests.serving.slides import PURPLE_CELL, index_slides

STAGES = ((1, 10), (8, 80), (1, 45))
SITES = {"onprem": ("on-prem", "#2a6fb0"), "cloud": ("cloud", "#d9822b")}


def watch(client: Client, until) -> list:
    began, seen = time.monotonic(), []
    while not until():
        seen.append((time.monotonic() - began, client.status().cluster))
        time.sleep(0.5)
    return seen


def plot(path: Path, seen: list, panels: dict, title: str, first=None) -> None:
    """Draw a line for each site in each panel, which counts something in a cluster's status."""
    rows = len(panels) + bool(first)
    figure = Figure(figsize=(7, 0.6 + 1.6 * rows), layout="constrained")
    axes = list(figure.subplots(rows, sharex=True))
    axes[0].set_title(title, loc="left")
    if first:
        first(axes[0])
    for panel, (label, count) in zip(axes[-len(panels) :], panels.items(), strict=True):
        for (site, (name, colour)), dashes in zip(SITES.items(), ("-", "--"), strict=True):
            counts = [count(cluster, site) for _, cluster in seen]
            panel.step([t for t, _ in seen], counts, dashes, where="post", color=colour, label=name)
        panel.set_ylabel(label)
    for panel in axes:
        panel.yaxis.get_major_locator().set_params(integer=True, nbins=4)
        panel.spines[["top", "right"]].set_visible(False)
    axes[-len(panels)].legend(frameon=False)
    axes[-1].set_xlabel("seconds")
    figure.savefig(path, dpi=110)
    print(f"Wrote {path}")


def nodes(cluster, site: str) -> int:
    return sum(node.site == site and not node.head for node in cluster.nodes)


def replicas(cluster, site: str) -> int:
    return sum(r.site == site and r.state == "serving" and r.slides > 0 for r in cluster.replicas)


def load(client: Client, scratch: Path, output: Path) -> None:
    stages = ",".join(f"{users}x{seconds}" for users, seconds in STAGES)
    command = [
        sys.executable,
        "-m",
        "locust",
        "-f",
        ROOT / "load_tests/locustfile.py",
        "--headless",
    ]
    command += ["-H", client.url, "--csv", scratch / "locust", "--only-summary", "-L", "WARNING"]
    locust = subprocess.Popen(command, env={**os.environ, "CBIR_STAGES": stages})
    seen = watch(client, lambda: locust.poll() is not None)
    *_, total = csv.DictReader((scratch / "locust_stats.csv").read_text().splitlines())
    history = list(csv.DictReader((scratch / "locust_stats_history.csv").read_text().splitlines()))

    def users(panel) -> None:
        times = [int(row["Timestamp"]) - int(history[0]["Timestamp"]) for row in history]
        panel.step(times, [int(row["User Count"]) for row in history], where="post", color="#555")
        panel.set_ylabel("users")

    title = f"{total['Request Count']} requests, {total['Failure Count']} failed or incomplete"
    print(f"{title} (target: none); cloud nodes at the end: {nodes(seen[-1][1], 'cloud')}")
    panels = {"search actors": replicas, "worker nodes": nodes}
    plot(output / "autoscaling.png", seen, panels, title, users)


def scan(client: Client, scratch: Path, output: Path) -> None:
    options = {"method": "gabor", "overlap": 0.9, "scales": [0.5, 1, 2, 3]}
    jobs = [client.submit_query("open-0", PURPLE_CELL, **options) for _ in range(8)]

    def drained() -> bool:
        return not any(job.open for job in client.jobs()) and not nodes(
            client.status().cluster, "cloud"
        )

    seen = watch(client, drained)
    print(Counter(client.job(job.id).state for job in jobs), seen[-1][1].finished_tasks)
    panels = {
        "tasks finished": lambda cluster, site: cluster.finished_tasks.get(site, 0),
        "workers": lambda cluster, site: sum(
            w.site == site and bool(w.pid) for w in cluster.workers
        ),
    }
    plot(output / "scan-sites.png", seen, panels, "A backlog of scans recruits the cloud")


def faults(client: Client, scratch: Path, output: Path) -> None:
    def holder():
        return next(r for r in client.status().cluster.replicas if r.slides and r.site == "onprem")

    def actor(pid: int):
        return [psutil.Process(pid)]

    for name, victims, number in (
        ("search actor killed", lambda: actor(holder().pid), signal.SIGKILL),
        (
            "feedback actor killed",
            lambda: actor(client.status().cluster.pids["feedback"]),
            signal.SIGKILL,
        ),
        ("node killed", lambda: processes_of(holder().node), signal.SIGKILL),
        ("node frozen", lambda: processes_of(holder().node), signal.SIGSTOP),
    ):
        with under_load(Reviewer(client, "open-0").step, clients=2, pause=0.2) as outcomes:
            await_recovery(outcomes)
            send(processes := victims(), number)
            print(f"{name:24}{await_recovery(outcomes):5.1f} s   (target: 30)", flush=True)
            send(processes, signal.SIGKILL)
        check_every_answer(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=["load", "scan", "faults"])
    parser.add_argument("--output", type=Path, default=ROOT / "docs/images")
    args = parser.parse_args()
    settings = yaml.safe_load((ROOT / "cluster/two-sites-settings.yaml").read_text())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        library = index_slides(scratch, [f"open-{number}" for number in range(16)])
        settings["staging"] = str(scratch / "staging")
        if args.parts == ["faults"]:
            # With one replica, the fault leaves the shard with none: the worst case.
            settings["max_replicas"] = 1
        (scratch / "settings.yaml").write_text(yaml.safe_dump(settings))
        options = ["--library", library, "--settings", scratch / "settings.yaml"]
        with started([*TWO_SITES, *options]) as server, Client(server.url) as client:
            for part in args.parts:
                eventually(lambda: not nodes(client.status().cluster, "cloud"))
                {"load": load, "scan": scan, "faults": faults}[part](client, scratch, args.output)


if __name__ == "__main__":
    main()
