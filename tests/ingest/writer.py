"""Indexes, labels and removes without end, and prints what the library has acknowledged."""

import itertools
import sys
from pathlib import Path

from cbir_ray import Library
from tests.ingest.archive import REGION, index, write_images

path, name = Path(sys.argv[1]), sys.argv[2]
library = Library(path / "library")
for turn in itertools.count():
    kept, dropped = f"{name}-kept{turn}", f"{name}-dropped{turn}"
    assert not index(library, write_images(path / name, kept, dropped) / f"{kept}.png").failures
    print("indexed", kept, flush=True)
    index(library, path / name / f"{dropped}.png")
    session = library.query(kept, REGION).session
    for x in range(5):
        library.feedback(session, [{"slide": kept, "region": (x, 90, 64, 64), "relevant": x > 1}])
        print("labelled", session, flush=True)
    library.remove_slide(dropped)
    print("removed", dropped, flush=True)
