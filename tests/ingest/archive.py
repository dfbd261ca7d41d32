"""A few small images to index, and ways to look at the result."""

import zlib

from cbir_ray.ingest.check import check
from cbir_ray.slides import encode_image
from tests.slides.files import tissue

REGION = (32, 32, 64, 64)


def write_images(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        pixels = tissue(192, 160, seed=zlib.crc32(f"{folder.name}/{name}".encode()))
        (folder / f"{name}.png").write_bytes(encode_image(pixels, "png"))
    return folder


def index(library, *paths, **options):
    return library.index(*paths, encoder="colour-texture", **options)


def checked(library):
    return check(library.backend.archive, lambda share, slide: None)


def records(library):
    return library.backend.archive.catalog.snapshot().slides


def found_on(library, slide="a"):
    answer = library.query(slide, REGION, top=100)
    assert answer.complete
    return {hit.slide for hit in answer.hits}


def stray_files(library):
    folder = library.backend.archive.files.folder
    present = {str(path.relative_to(folder)) for path in folder.glob("*/*")}
    return present - {name for slide in records(library).values() for name in slide.index_files}
