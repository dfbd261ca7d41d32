"""A server's schedule of backups, without Ray."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cbir_ray.backup.destination import Destination
from cbir_ray.errors import InvalidError
from cbir_ray.serving import sites, supervisor
from cbir_ray.serving.backups import BackupSchedule
from cbir_ray.serving.settings import Settings
from load_tests.servers import eventually


@pytest.fixture
def place(tmp_path):
    return Destination(tmp_path / "backups")


@pytest.fixture
def settings(library, place):
    backups = {"to": place.url, "every_hours": 6, "keep": 2}
    return Settings.read(None, library=library.path, backups=backups)


def later(**span):
    return datetime.now(UTC) + timedelta(**span)


def test_backups_keep_their_interval_across_restarts(library, settings, place):
    seen = []
    for hours in (0, 5, 7, 14):
        BackupSchedule(settings, library.backend.archive.catalog).back_up_if_due(later(hours=hours))
        seen.append(place.finished())
    assert list(map(len, seen)) == [1, 1, 2, 2]
    assert seen[3][0] == seen[2][1]


def test_a_failure_is_logged_and_tried_again_after_a_while(library, settings, place, caplog):
    schedule = BackupSchedule(settings, library.backend.archive.catalog)
    place.folder.touch()
    schedule.back_up_if_due()
    assert f"The backup to {place.url} failed" in caplog.text
    place.folder.unlink()
    schedule.back_up_if_due(later(minutes=1))
    assert not place.finished()
    schedule.back_up_if_due(later(minutes=11))
    assert place.finished()


def test_the_supervisor_backs_up_and_the_metrics_say_when(settings, place, http, monkeypatch):
    monkeypatch.setattr(supervisor.ReplicaSet, "adjust", lambda *_: None)
    monkeypatch.setattr(sites, "live_nodes", list)

    def last_backup():
        families = text_string_to_metric_families(http.get("/metrics").text)
        return next(f.samples[0].value for f in families if "last_backup" in f.name)

    async def serve():
        actor = object.__new__(supervisor.Supervisor)
        await actor.__init__(settings)
        await asyncio.to_thread(eventually, last_backup)

    assert last_backup() == 0
    asyncio.run(serve())
    (name,) = place.finished()
    assert last_backup() == pytest.approx(place.backup(name).created.timestamp(), abs=1e-3)


@pytest.mark.parametrize(
    ("to", "cause"), [("s3://b/cbir/backups", "every node can read"), ("gs://b/c", "neither")]
)
def test_settings_refuse_a_wrong_place(to, cause):
    with pytest.raises(InvalidError, match=cause):
        Settings.read(None, storage={"url": "s3://b/cbir"}, backups={"to": to})
