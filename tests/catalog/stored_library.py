"""Stores two small libraries in the present format, which every later version has to open.

    python -m tests.catalog.stored_library

Run it once for each new format, and keep the older ones. One library has the encoder
`colour-texture`. The other has the default encoder, tissue and blood, a grid, an atlas and a token.
Its networks are left out for their size, and `check` makes them again.
"""

import json
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from cbir_ray import Library
from cbir_ray.catalog.catalog import FILE, FORMAT
from cbir_ray.catalog.tokens import add_token
from cbir_ray.demo.drawings import blood, kidney
from cbir_ray.slides import encode_image
from tests.ingest.archive import REGION, index, write_images

FOLDER = Path(__file__).parent / "libraries"


def make_plain(root):
    slides = write_images(root / "slides", "a", "b")
    (slides / "slides.csv").write_text("path,case,stain\na.png,007,PAS\nb.png,008,H&E\n")
    with Library(root / "library") as library:
        index(library, slides / "slides.csv")
        answer = library.query("a", REGION, top=5)
        library.label(answer.session, {answer.hits[0].id: True, answer.hits[1].id: False})
        library.name_session(answer.session, "nuclei")
    (root / "hits.json").write_text(json.dumps([hit.id for hit in answer.hits]))


def make_default(root):
    drawings = {"kidney": kidney(832, 640, 1), "smear": blood(960, 640, 1)}
    (slides := root / "slides").mkdir()
    facts = {}
    with Library(root / "library") as library:
        for name, profile, mpp in (("kidney", "tissue", 1), ("smear", "blood", 0.146)):
            (slides / f"{name}.jpg").write_bytes(encode_image(drawings[name].pixels, "jpeg"))
            library.index(slides / f"{name}.jpg", profile=profile, mpp=mpp)
            region = drawings[name].things[0][1]
            answer = library.query(name, region, top=3)
            library.label(answer.session, {answer.hits[0].id: True})
            library.name_session(answer.session, profile)
            facts[name] = {"region": region.box, "hits": [hit.id for hit in answer.hits]}
        (grid,) = library.sample("kidney", step=200, patch=128)
        library.label_grid(grid.id, {0: "cortex", 1: "cortex", 2: "medulla", 3: "medulla"})
        library.build_atlas(grids=[grid.id], patch=128, name="zones")
        facts["fractions"] = library.classify("kidney")[0].fractions
        facts["token"] = add_token(library.backend.archive.catalog, "ada", admin=True)
    shutil.rmtree(root / "library/index/graphs")
    (root / "facts.json").write_text(json.dumps(facts))


def store(make, file):
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(file, "w", zipfile.ZIP_LZMA) as archive,
    ):
        root = Path(scratch).resolve()
        make(root)
        with closing(sqlite3.connect(root / "library" / FILE, isolation_level=None)) as db:
            db.execute("UPDATE slides SET record = replace(record, ?, '/gone')", (str(root),))
            db.execute("VACUUM")
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            archive.write(path, path.relative_to(root))


if __name__ == "__main__":
    store(make_plain, FOLDER / f"format{FORMAT}.zip")
    store(make_default, FOLDER / f"format{FORMAT}-default.zip")
