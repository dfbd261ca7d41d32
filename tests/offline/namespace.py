"""Runs a program where loopback is the only network, and reports every attempt to leave it.

The kernel counts the connections and packets for which it has no route, and the only name server
is ours. So it does not matter which library or child process makes the attempt.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

ROOT = Path(__file__).parents[2]

# These would hide an attempt, or prevent one that a user's machine would make.
_MUFFLING = re.compile(r"(?i).*(_proxy|_offline|telemetry.*|do_not_track)")


def start(*command):
    """Start a command in a new namespace. Pass the process to `attempts_of`."""
    environment = {name: text for name, text in os.environ.items() if not _MUFFLING.fullmatch(name)}
    unshare = ["unshare", "--map-root-user", "--net", "--mount"]
    return subprocess.Popen(
        [*unshare, sys.executable, "-m", "tests.offline.namespace", *map(str, command)],
        stdout=subprocess.PIPE,
        cwd=ROOT,
        env=environment,
    )


def attempts_of(process):
    """Wait for the command to succeed, and give the names looked up and the count of the rest."""
    report, _ = process.communicate(timeout=600)
    assert process.returncode == 0
    return json.loads(report)


def _use_our_name_server(folder):
    for file, text in (
        ("resolv.conf", "nameserver 127.0.0.1"),
        ("nsswitch.conf", "hosts: files dns"),
    ):
        (folder / file).write_text(f"{text}\n")
        subprocess.run(["mount", "--bind", folder / file, f"/etc/{file}"], check=True)
    # A caching daemon would look names up for us, from outside the namespace.
    if Path("/run/nscd").is_dir():
        subprocess.run(["mount", "--bind", folder, "/run/nscd"], check=True)


def _refuse_names(server, names):
    """Note the name in each DNS question, and answer that it does not exist."""
    while True:
        question, asker = server.recvfrom(4096)
        labels, at = [], 12
        while length := question[at]:
            labels.append(question[at + 1 : at + 1 + length].decode())
            at += 1 + length
        names.add(".".join(labels))
        server.sendto(question[:2] + b"\x81\x83" + question[4:], asker)


def _unroutable():
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    total = int(counts[names.index("OutNoRoutes")])
    if (version6 := Path("/proc/net/snmp6")).exists():
        total += int(re.search(r"Ip6OutNoRoutes\s+(\d+)", version6.read_text())[1])
    return total


def _watch(command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    names = set()
    with tempfile.TemporaryDirectory() as folder:
        _use_our_name_server(Path(folder))
        server = socket.socket(type=socket.SOCK_DGRAM)
        server.bind(("127.0.0.1", 53))
        threading.Thread(target=_refuse_names, args=[server, names], daemon=True).start()
        subprocess.run(command, stdout=sys.stderr, check=True)
    print(json.dumps({"looked up": sorted(names), "connections": _unroutable()}))


if __name__ == "__main__":
    _watch(sys.argv[1:])
