"""Files on their way to other nodes, through a shared folder and through a real S3 server."""

import pytest

from cbir_ray.backend.shard import Shard
from cbir_ray.errors import DamagedError, ForbiddenError, UnavailableError
from cbir_ray.serving.settings import Settings, Storage
from cbir_ray.serving.storage.file_server import FileServer, opened
from cbir_ray.serving.storage.staging import StagedFiles
from cbir_ray.slides import open_slide
from tests.serving.slides import OPTIONS, write_slides
from tests.serving.vms import VMS_IMAGES, write_vms


class Node(StagedFiles):
    """It calls the file server directly, where a real node calls its actor."""

    def __init__(self, settings, site):
        super().__init__(settings, site, FileServer(settings))
        self.asked = []

    def _answer(self, method, about):
        self.asked.append(method.__name__)
        return self._file_server.answer(method, about, self._site)

    def copies(self):
        return {str(path.relative_to(self.folder)) for path in self.folder.glob("*/*")}


@pytest.fixture(params=["shared folder", "S3"])
def settings(request, library, tmp_path):
    storage = request.getfixturevalue("storage") if request.param == "S3" else None
    return Settings(library=library.path, staging=tmp_path / "staging", storage=storage)


def record(library, name):
    return library.backend.archive.snapshot().slide(name)


def stored(settings):
    with opened(settings.storage) as (store, root):
        root = f"{root}/{settings.library_id}/"
        return {file.removeprefix(root) for file in store.find(root)}


def test_a_node_stages_a_file_once_and_reads_the_same_pixels(settings, library):
    node, slide = Node(settings, "cloud"), record(library, "open-0")
    for _ in range(2):
        copy = node.path(slide.maps)
    assert node.asked == ["offer"]
    assert node.copies() == {slide.maps}
    assert copy.read_bytes() == library.backend.archive.files.path(slide.maps).read_bytes()
    assert copy.stat().st_mode & 0o077 == 0
    there, here = (Shard(f, 2**20).slide(slide) for f in (node, library.backend.archive.files))
    assert (there.read(slide.extent) == here.read(slide.extent)).all()


def test_a_vms_slide_is_staged_with_its_images(library, tmp_path):
    storage = Storage(url=str(tmp_path / "store"))
    node = Node(Settings(library=library.path, staging=tmp_path / "copy", storage=storage), "cloud")
    slide = write_vms(tmp_path / "scans/a.vms")
    (slide.parent / "other.jpg").touch()
    node._file_server.expect("job", {str(slide): True})
    staged = node.slide_path(str(slide))
    assert {file.name for file in staged.parent.iterdir()} == {"a.vms", *VMS_IMAGES}
    there, here = open_slide(staged), open_slide(slide)
    assert (there.read(there.bounds) == here.read(here.bounds)).all()

    slide.write_text(slide.read_text().replace("a_macro.jpg", "../library/catalog.sqlite"))
    with pytest.raises(DamagedError, match="outside its own folder"):
        node._file_server.offer_slide(str(slide), "cloud")


def test_a_cloud_node_is_refused_all_of_a_private_slide(settings, library):
    node, slide = Node(settings, "cloud"), record(library, "secret-0")
    for name in (slide.maps, slide.codes, slide.basis, "../catalog.sqlite"):
        with pytest.raises(ForbiddenError):
            node.path(name)
    for path in (slide.path, str(library.path / "catalog.sqlite")):
        with pytest.raises(ForbiddenError):
            node.slide_path(path)
    assert node.copies() == set()


def test_copies_go_when_a_slide_is_removed_or_loses_its_leave(settings, library, tmp_path):
    manifest = write_slides(tmp_path / "more", ["open-new"])
    library.index(manifest, **OPTIONS)
    node = Node(settings, "cloud")
    removed, recalled, kept = (record(library, name) for name in ("open-0", "open-new", "open-1"))
    for slide in (removed, recalled, kept):
        node.path(slide.maps)
    node.slide_path(removed.path)
    node.slide_path(recalled.path)

    library.remove_slide(removed.id)
    manifest.write_text(manifest.read_text().replace("yes", "no"))
    library.index(manifest)
    node.tidy()
    assert node.copies() == {kept.maps}
    if settings.storage:
        FileServer(settings).tidy()
        assert stored(settings) == {kept.maps}


@pytest.mark.parametrize("onprem", [False, True])
def test_a_private_slide_goes_only_into_storage_that_is_onprem(storage, library, tmp_path, onprem):
    storage = storage.model_copy(update={"onprem": onprem})
    settings = Settings(library=library.path, staging=tmp_path / "staging", storage=storage)
    node, slide = Node(settings, "onprem"), record(library, "secret-0")
    assert node.path(slide.maps).exists()
    assert node.slide_path(slide.path).exists()
    assert len(stored(settings)) == (2 if onprem else 0)


def test_storage_that_refuses_us_is_named(storage, library, tmp_path):
    wrong = Storage(url=storage.url, options={**storage.options, "key": "no", "secret": "no"})
    node = Node(Settings(library=library.path, staging=tmp_path, storage=wrong), "cloud")
    with pytest.raises(UnavailableError, match="Cannot use the storage s3://archive"):
        node.path(record(library, "open-0").maps)
