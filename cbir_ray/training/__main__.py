"""Fit the heads of the default encoder again, and write them to a file.

    python -m cbir_ray.training SLIDES OUT.safetensors

SLIDES is a folder or a manifest of whole slides that state their scale. Only their pixels are read.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from threadpoolctl import threadpool_limits

from cbir_ray.slides import find_sources
from cbir_ray.threads import cores, in_order
from cbir_ray.training.heads import fit_heads
from cbir_ray.training.views import Viewer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("slides")
    parser.add_argument("out", type=Path)
    parser.add_argument("--places", type=int, default=120, help="from each slide")
    args = parser.parse_args()
    sources, unusable = find_sources([str(Path(args.slides).absolute())])
    for path, error in unusable:
        sys.exit(f"{path}: {error}")
    viewer = Viewer(args.places)
    with threadpool_limits(1):
        slides = list(in_order(viewer.views_of, enumerate(sources), cores()))
    views = {kind: np.concatenate([slide[kind] for slide in slides]) for kind in slides[0]}
    save_file(fit_heads(views, viewer.channels), args.out)


if __name__ == "__main__":
    main()
