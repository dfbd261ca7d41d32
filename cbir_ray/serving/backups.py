"""A server's scheduled backups."""

import logging
from datetime import UTC, datetime, timedelta

from cbir_ray.backup.destination import Destination
from cbir_ray.backup.history import last_backups
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.errors import CbirError
from cbir_ray.serving.settings import Settings

_RETRY = timedelta(minutes=10)


class BackupSchedule:
    """The time of the last backup is in the catalog, so a restart neither skips nor adds one."""

    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self._settings, self._catalog = settings, catalog
        self._tried: datetime | None = None

    def back_up_if_due(self, now: datetime | None = None) -> None:
        """A failure is logged, and tried again later."""
        if not (plan := self._settings.backups):
            return
        now, interval = now or datetime.now(UTC), timedelta(hours=plan.every_hours)
        to = Destination(plan.to, **plan.options)
        last = last_backups(self._catalog).get(to.url)
        if _within(last, now, interval) or _within(self._tried, now, min(_RETRY, interval)):
            return
        self._tried = now

        from cbir_ray.backup.saving import back_up
        from cbir_ray.library import Library

        try:
            with Library(self._settings.library) as library:
                back_up(library.backend.archive, to, plan.keep)
        except CbirError as error:
            logging.getLogger("cbir_ray").error("The backup to %s failed. %s", to.url, error)


def _within(then: datetime | None, now: datetime, span: timedelta) -> bool:
    """A time far ahead of now was read from a wrong clock, and must not hold backups off."""
    return then is not None and abs(now - then) < span
