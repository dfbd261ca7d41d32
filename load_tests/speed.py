"""The whole table of speeds. Run it on an idle machine with 16 GB; it takes about 20 minutes.

    python -m load_tests.speed SLIDE [--small LIBRARY] [--lazyslide PYTHON] [--keep FOLDER]

SLIDE is as for `whole_slide`. Each part is a process of its own, and can be run alone.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from load_tests.growth import grown
from load_tests.table import HEADING


def part(title, name, *arguments):
    print(f"\n## {title}\n\n{HEADING}", flush=True)
    subprocess.run([sys.executable, "-m", f"load_tests.{name}", *arguments], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slide", type=Path)
    parser.add_argument("--small", type=Path, metavar="LIBRARY", help="one of small images")
    parser.add_argument("--lazyslide", metavar="PYTHON", help="one that has lazyslide and timm")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the libraries it makes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        slide, folder = args.slide.resolve(), (args.keep or Path(scratch)).resolve()
        library, peer = folder / "one", ["--lazyslide", args.lazyslide] if args.lazyslide else []
        part("Indexing", "whole_slide", slide, library, *peer)
        part("Ten slides, over HTTP", "latency", grown(library, folder, 10))
        part("Larger libraries", "growth", library, folder)
        part("Small images", "small_images", slide, folder / "images")
        part("Each interface, on the slide", "interfaces", library)
        if args.small:
            part("Each interface, on small images", "interfaces", args.small.resolve())
        part("The viewer", "viewer", slide, library)


if __name__ == "__main__":
    main()
