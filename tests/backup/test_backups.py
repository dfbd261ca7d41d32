"""Backing up to a folder, and restoring. The tests of buckets do the same with S3."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from typer.testing import CliRunner

from cbir_ray import Library
from cbir_ray.backup.destination import Destination
from cbir_ray.backup.restoring import restore
from cbir_ray.backup.saving import back_up
from cbir_ray.catalog.tokens import add_token, list_tokens
from cbir_ray.cli import app
from cbir_ray.errors import DamagedError, InvalidError, NotFoundError
from tests.atlas.sections import PATCH

BOX = (64, 64, 200, 200)


@pytest.fixture
def library(sections, tmp_path):
    with Library(shutil.copytree(sections, tmp_path / "library")) as library:
        yield library


@pytest.fixture
def place(tmp_path):
    return Destination(tmp_path / "back ups [1]")


@pytest.fixture
def save(library, place):
    return partial(back_up, library.backend.archive, place)


def stop(*_):
    raise KeyboardInterrupt


def assert_sound(path):
    with Library(path) as library:
        report = library.check()
    assert (report.damaged, report.rebuilt, report.failures) == ([], [], [])


def test_everything_comes_back_once_the_library_is_deleted(library, save, place, tmp_path):
    answer = library.query("one", BOX)
    library.label(answer.session, {answer.hits[0].id: True, answer.hits[-1].id: False})
    (grid,) = library.sample("one", step=64, patch=PATCH, seed=1)
    library.label_grid(grid.id, {0: "fat"})
    add_token(library.backend.archive.catalog, "ops", admin=True)
    (library.path / "audit.jsonl").write_text("{}\n")

    def contents(library):
        return (
            *(library.slides(), library.session(answer.session), library.grid(grid.id)),
            *(library.atlases(), library.query("one", BOX).hits),
            list_tokens(library.backend.archive.catalog),
            (library.path / "audit.jsonl").read_text(),
        )

    before = contents(library)
    assert all(before)
    save()
    shutil.rmtree(library.path)
    assert restore(place, tmp_path / "new")[1:] == ([], [])
    for folder in (place.folder, tmp_path / "new"):
        assert not [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]
    with Library(tmp_path / "new") as restored:
        assert contents(restored) == before
        back_up(restored.backend.archive, place)
    assert_sound(tmp_path / "new")


def test_slides_at_other_paths_are_found_again_without_encoding(library, save, place, tmp_path):
    catalog, hits = library.backend.archive.catalog, library.query("one", BOX).hits
    slide = catalog.snapshot().slide("one")
    here = shutil.copy(slide.path, tmp_path)
    catalog.publish([slide.model_copy(update={"path": "/other-host/one.svs"})])
    save()
    assert restore(place, tmp_path / "new").absent_slides == ["/other-host/one.svs"]
    with Library(tmp_path / "new") as restored:
        assert restored.index(here).unchanged == ["one"]
        assert restored.query("one", BOX).hits == hits


def test_a_slide_that_is_removed_meanwhile_leaves_a_whole_backup(library, save, place, tmp_path):
    doomed = ["two"]
    save(progress=lambda *_: doomed and library.remove_slide(doomed.pop()))
    made, _, lost = restore(place, tmp_path / "new")
    assert (made.slides, lost) == (len(library.slides()), [])
    assert_sound(tmp_path / "new")


def test_labels_go_on_during_a_backup_and_none_from_before_it_is_lost(
    library, save, place, tmp_path
):
    answer = library.query("one", BOX)
    library.label(answer.session, {answer.hits[0].id: True})
    before = library.session(answer.session)

    def label_from_another_thread(*_):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(library.label, answer.session, {answer.hits[1].id: False}).result()

    save(progress=label_from_another_thread)
    restore(place, tmp_path / "new")
    with Library(tmp_path / "new") as restored:
        assert restored.session(answer.session) == before != library.session(answer.session)


def test_a_damaged_catalog_does_not_replace_a_sound_backup(library, save, place):
    sound = save()
    with closing(sqlite3.connect(library.path / "catalog.sqlite")) as db, db:
        db.execute("UPDATE slides SET record = 'torn'")
    with pytest.raises(DamagedError) as refusal:
        save(keep=1)
    assert f"{library.path} is damaged" in str(refusal.value)
    assert place.begun() == [sound.name]


def test_only_new_files_are_copied_and_old_backups_take_theirs_along(library, save, place):
    first, copied = save(), []
    maps = library.backend.archive.snapshot().slide("two").maps
    library.remove_slide("two")
    second = save(keep=2, progress=lambda _, name: copied.append(name))
    assert set(copied) == second.index.keys() - first.index.keys()
    assert maps in place.sizes("index")
    third = save(keep=2)
    assert place.begun() == [second.name, third.name]
    assert maps not in place.sizes("index")
    assert place.sizes("index") == second.index | third.index


def test_an_unfinished_backup_is_passed_over_and_cleared_away(save, place, tmp_path):
    first, second = save(), save()
    place.remove(f"{second.name}/backup.json")
    assert restore(place, tmp_path / "new").backup == first
    with pytest.raises(NotFoundError, match=f"newest is {first.name}"):
        restore(place, tmp_path / "other", second.name)
    third = save()
    assert place.begun() == [first.name, third.name]


def test_a_stopped_restore_leaves_no_library_and_can_be_run_again(save, place, tmp_path):
    save()
    with pytest.raises(KeyboardInterrupt):
        restore(place, tmp_path / "new", progress=lambda share, _: share > 0.5 and stop())
    assert not list((tmp_path / "new").rglob("catalog*"))
    restore(place, tmp_path / "new")
    assert_sound(tmp_path / "new")


@pytest.mark.parametrize("name", ["catalog.sqlite", "catalog.sqlite-wal"])
def test_restoring_never_overwrites_a_library(save, place, tmp_path, name):
    save()
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / name).write_text("newer labels")
    with pytest.raises(InvalidError, match="already a library"):
        restore(place, tmp_path / "new")
    assert [path.read_text() for path in (tmp_path / "new").iterdir()] == ["newer labels"]


def test_damage_to_a_backup_is_reported(library, save, place, tmp_path):
    first, second = save(), save()
    (place.folder / second.name / "catalog.sqlite").write_bytes(b"")
    with pytest.raises(DamagedError, match="restore an earlier backup"):
        restore(place, tmp_path / "new")
    codes = library.backend.archive.snapshot().slide("one").codes
    place.remove(f"index/{codes}")
    assert restore(place, tmp_path / "new", first.name).lost_files == [codes]

    manifest = place.folder / first.name / "backup.json"
    manifest.write_text(manifest.read_text().replace(codes, "../../outside"))
    with pytest.raises(DamagedError):
        restore(place, tmp_path / "other", first.name)


def test_a_place_that_is_not_this_librarys_own_is_refused(library, save, place, tmp_path):
    made = save()
    with Library(tmp_path / "empty") as empty, pytest.raises(InvalidError, match="another library"):
        back_up(empty.backend.archive, place, keep=1)
    assert place.finished() == [made.name]
    for folder, cause in ((tmp_path, "other files"), (library.path / "b", "inside the library")):
        with pytest.raises(InvalidError, match=cause):
            back_up(library.backend.archive, Destination(folder))


def test_the_commands_back_up_list_and_restore(library, place, tmp_path):
    def run(*words, library):
        done = CliRunner().invoke(app, [*words, place.url, "--library", str(library)])
        assert done.exit_code == 0, done.exception
        return done.stdout

    name = run("backup", library=library.path).strip()
    assert name in run("restore", "--list", library=tmp_path / "new")
    assert not (tmp_path / "new").exists()
    run("restore", "--backup", name, library=tmp_path / "new")
    assert_sound(tmp_path / "new")
