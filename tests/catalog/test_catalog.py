import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest

from cbir_ray import limits
from cbir_ray.catalog.catalog import FILE, FORMAT, Catalog
from cbir_ray.catalog.records import LabelRecord, Place, SessionRecord
from cbir_ray.errors import DamagedError, NotFoundError, TooLargeError, UnsupportedError
from cbir_ray.models.base import Region
from cbir_ray.models.search import Query


def labels(*xs):
    places = (Place("0123456789ab", Region.of(x, 0, 9, 9)) for x in xs)
    return {place: LabelRecord(place, "a", True, "reader") for place in places}


def add_session(catalog, name, age=timedelta()):
    query = Query(slide="a", region=Region.of(0, 0, 9, 9))
    created = datetime.now(UTC) - age
    catalog.add_session(SessionRecord(id=name, created=created, author=None, query=query, keys=[]))


def run_sql(root, statement):
    with closing(sqlite3.connect(root / FILE)) as db, db:
        db.execute(statement)


@pytest.fixture
def catalog(tmp_path):
    with closing(Catalog(tmp_path)) as catalog:
        add_session(catalog, "s")
        yield catalog


def test_a_newer_format_is_refused_untouched(tmp_path):
    Catalog(tmp_path).close()
    run_sql(tmp_path, f"PRAGMA user_version = {FORMAT + 1}")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UnsupportedError, match="upgrade cbir-ray"):
        Catalog(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_catalog_that_is_no_database_is_damaged(tmp_path):
    (tmp_path / FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(DamagedError, match=r"restore catalog\.sqlite"):
        Catalog(tmp_path)


def test_a_lost_catalog_is_not_silently_replaced(tmp_path):
    (tmp_path / "index/maps").mkdir(parents=True)
    (tmp_path / "index/maps/0123").touch()
    with pytest.raises(DamagedError, match=r"restore catalog\.sqlite"):
        Catalog(tmp_path)


def test_a_broken_record_is_damage_and_not_a_traceback(catalog, tmp_path):
    run_sql(tmp_path, "INSERT INTO slides VALUES ('a', 'k', '{\"id')")
    with pytest.raises(DamagedError):
        catalog.snapshot()


def test_verify_finds_a_spoilt_page(tmp_path):
    Catalog(tmp_path).close()
    with (tmp_path / FILE).open("r+b") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 100)
    with closing(Catalog(tmp_path)) as catalog, pytest.raises(DamagedError):
        catalog.verify()


def test_many_can_make_one_library_at_once(tmp_path):
    together = Barrier(4)

    def make(number):
        together.wait(10)
        with closing(Catalog(tmp_path / str(number // 4))) as catalog:
            return catalog.revision()

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(make, range(80))) == {0}


def test_labels_from_two_writers_add_up_with_their_author(catalog, tmp_path):
    with closing(Catalog(tmp_path)) as other, ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda x: (catalog, other)[x % 2].set_labels("s", labels(x)), range(20)))
    assert [label.author for label in catalog.session("s")[1]] == ["reader"] * 20


def test_labels_past_the_limit_are_refused_all_together(catalog, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LABELS_PER_SESSION", 2)
    catalog.set_labels("s", labels(1))
    with pytest.raises(TooLargeError):
        catalog.set_labels("s", labels(2, 3))
    assert len(catalog.session("s")[1]) == 1


def test_only_old_sessions_with_no_name_or_label_are_forgotten(catalog):
    for name in ("idle", "named", "labelled"):
        add_session(catalog, name, timedelta(days=40))
    catalog.name_session("named", "Glomeruli")
    catalog.set_labels("labelled", labels(1))
    catalog.forget_idle_sessions()
    assert all(catalog.session(name) for name in ("s", "named", "labelled"))
    with pytest.raises(NotFoundError):
        catalog.session("idle")
