import subprocess
import sys
from pathlib import Path

import psutil

from load_tests.servers import eventually
from tests.serving.faults import survivors

# It opens its folder to everyone and starts a process of its own, as Ray does.
SERVER = """
import os, subprocess, time
from cbir_ray.serving.runtime import private_environment

with private_environment() as folder:
    folder.chmod(0o777)
    print(os.environ["HOME"], subprocess.Popen(["sleep", "600"]).pid, flush=True)
    time.sleep(600)
"""


def test_a_killed_server_leaves_neither_its_home_nor_a_process():
    with subprocess.Popen(
        [sys.executable, "-c", SERVER], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            home, agent = server.stdout.readline().split()
            started = psutil.Process(server.pid).children()
            assert int(agent) in [process.pid for process in started]
            assert Path(home).stat().st_mode & 0o777 == 0o700
        finally:
            server.kill()
    eventually(lambda: not Path(home).exists() and not survivors(started))
