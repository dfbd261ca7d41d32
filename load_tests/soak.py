"""A soak of a real server with mixed queries, feedback, tiles, indexing and removal.

    python -m load_tests.soak [--minutes 10] [--pause SECONDS] [--encoder NAME]

It starts `cbir-ray serve` on generated slides. Memory (proportional set size) and open files are
summed over all the server's processes. They are flat if the median of the last quarter is within
5% of the second quarter's; the first quarter fills the caches.
"""

import argparse
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from cbir_ray import Client
from cbir_ray.errors import CbirError
from load_tests.servers import SERVE, started
from tests.slides.files import tissue, write_svs

SLIDES, SIDE, GROWTH = 6, 2048, 1.05


def write_slide(folder, name, seed):
    return write_svs(folder / f"{name}.svs", tissue(SIDE, SIDE, seed))


def searching(client, chance):
    """Make one visitor's calls, and name each when it is answered."""
    while True:
        slide, side = f"slide{chance.randrange(SLIDES)}", chance.randrange(200, 600)
        region = (chance.randrange(SIDE - side), chance.randrange(SIDE - side), side, side)
        if chance.random() < 0.2:
            answer = client.query(image=client.crop(slide, region).data, mpp=0.5)
        else:
            answer = client.query(slide, region)
        yield "queries"
        for _ in range(2):
            hits = [hit for hit in answer.hits if hit.slide.startswith("slide")][:8]
            answer = client.feedback(answer.session, {h.id: chance.random() < 0.5 for h in hits})
            yield "feedback rounds"
        for _ in range(4):
            client.tile(slide, 0, chance.randrange(4), chance.randrange(4))
            yield "tiles"


def indexing(client, folder):
    for turn in itertools.count(SLIDES):
        path = write_slide(folder, f"passing{turn}", turn)
        assert client.index(path).indexed == [path.stem]
        time.sleep(5)
        client.remove_slide(path.stem)
        path.unlink()
        yield "slides indexed and removed"


def keep_calling(calls, until, pause):
    counts = Counter()
    while time.monotonic() < until:
        try:
            for name in calls():
                counts[name] += 1
                time.sleep(pause)
                if time.monotonic() > until:
                    break
        except CbirError as error:
            counts[f"ERROR {error.status} {error}"] += 1
    return counts


def usage(server):
    megabytes = files = 0
    for one in server.processes():
        with suppress(psutil.NoSuchProcess):
            megabytes += one.memory_full_info().pss / 2**20
            files += one.num_fds()
    return megabytes, files


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--pause", type=float, default=0, help="between a visitor's calls")
    parser.add_argument("--encoder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        slides = Path(scratch) / "slides"
        slides.mkdir()
        for number in range(SLIDES):
            write_slide(slides, f"slide{number}", number)
        encoder = ["--encoder", args.encoder] if args.encoder else []
        with (
            started([*SERVE, slides, "--library", slides.parent / "library", *encoder]) as server,
            Client(server.url) as client,
            ThreadPoolExecutor() as threads,
        ):
            until, chance = time.monotonic() + 60 * args.minutes, random.Random(0)
            loads = [lambda: searching(client, chance)] * 2 + [lambda: indexing(client, slides)]
            running = [threads.submit(keep_calling, load, until, args.pause) for load in loads]
            samples = []
            while time.monotonic() < until:
                samples.append(usage(server))
                time.sleep(2)
            counts = sum((one.result() for one in running), Counter())
    print(*(f"{count:8,} {name}" for name, count in counts.most_common()), sep="\n")
    sound, length = not any(name.startswith("ERROR") for name in counts), len(samples) // 4
    for name, values in zip(("memory, MB", "open files"), zip(*samples, strict=True), strict=True):
        quarters = [statistics.median(values[n * length :][:length]) for n in range(4)]
        growth = quarters[3] / quarters[1]
        sound &= growth <= GROWTH
        shown = ", ".join(f"{value:.0f}" for value in quarters)
        print(f"{name} by quarter: {shown}; last to second {growth:.3f} (target {GROWTH} or less)")
    sys.exit(not sound)


if __name__ == "__main__":
    main()
