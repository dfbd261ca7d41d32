"""Stores a small library in the present format, which every later version has to open.

    python -m tests.catalog.stored_library

Run it once for each new format, and keep the older ones.
"""

import json
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from cbir_ray import Library
from cbir_ray.catalog.catalog import FILE, FORMAT
from tests.ingest.archive import REGION, index, write_images

FOLDER = Path(__file__).parent / "libraries"


def make(root):
    slides = write_images(root / "slides", "a", "b")
    (slides / "slides.csv").write_text("path,case,stain\na.png,007,PAS\nb.png,008,H&E\n")
    with Library(root / "library") as library:
        index(library, slides / "slides.csv")
        answer = library.query("a", REGION, top=5)
        library.label(answer.session, {answer.hits[0].id: True, answer.hits[1].id: False})
        library.name_session(answer.session, "nuclei")
    (root / "hits.json").write_text(json.dumps([hit.id for hit in answer.hits]))
    with closing(sqlite3.connect(root / "library" / FILE, isolation_level=None)) as db:
        db.execute("UPDATE slides SET record = replace(record, ?, '/gone')", (str(root),))
        db.execute("VACUUM")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(FOLDER / f"format{FORMAT}.zip", "w", zipfile.ZIP_LZMA) as archive,
    ):
        root = Path(scratch).resolve()
        make(root)
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            archive.write(path, path.relative_to(root))
