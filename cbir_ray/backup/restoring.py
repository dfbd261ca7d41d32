"""Making a library from a backup."""

import os
import shutil
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cbir_ray.backend.batch import Progress
from cbir_ray.backup.destination import INDEX, Backup, Destination, sha256
from cbir_ray.backup.saving import working_folder
from cbir_ray.catalog.catalog import FILE, Catalog
from cbir_ray.errors import DamagedError, InvalidError, NotFoundError
from cbir_ray.index.files import IndexFiles
from cbir_ray.slides.buckets import Buckets


class Restored(NamedTuple):
    backup: Backup
    absent_slides: list[str]
    """The paths and URLs of slides that have to be indexed again before they can be read."""
    lost_files: list[str]
    """Index files that the backup should have had. `check` makes them again from the slides."""


def restore(
    source: Destination,
    library: Path,
    name: str | None = None,
    progress: Progress = lambda share, name: None,
) -> Restored:
    """Restore the newest backup, or the one named, into a folder that has no catalog.

    The catalog is put in place last, so a restore that was stopped can be run again.
    """
    library = library.expanduser().resolve()
    _refuse_existing(library)
    backup = source.backup(_chosen(source, name))
    with working_folder(library) as folder:
        for file, checksum in backup.files.items():
            with IndexFiles(folder).writing(file) as copy:
                source.download(f"{backup.name}/{file}", copy)
            if sha256(folder / file) != checksum:
                raise DamagedError(
                    f"{file} of the backup {backup.name} is damaged: restore an earlier backup."
                )
        with closing(Catalog(folder)) as catalog:
            absent = _settle_slides(catalog, Path(backup.library), library)
        lost = _fetch_index(source, backup, IndexFiles.of_library(library), progress)
        _refuse_existing(library)
        for file in sorted(backup.files, key=lambda file: file == FILE):
            # An audit log that outlived its catalog is newer than the backup's.
            if not (library / file).exists():
                with (folder / file).open("rb") as ready, IndexFiles(library).writing(file) as copy:
                    shutil.copyfileobj(ready, copy)
    return Restored(backup, absent, lost)


def finished_backups(source: Destination) -> list[str]:
    """Name the backups, oldest first. There is at least one."""
    if not (names := source.finished()):
        raise NotFoundError(f"There is no finished backup in {source.url}.")
    return names


def _chosen(source: Destination, name: str | None) -> str:
    names = finished_backups(source)
    if name and name not in names:
        raise NotFoundError(f"{source.url} has no backup {name}. Its newest is {names[-1]}.")
    return name or names[-1]


def _refuse_existing(library: Path) -> None:
    # SQLite would apply a write-ahead log that was left behind to the restored catalog.
    if found := sorted(path.name for path in library.glob(FILE + "*") if path.suffix != ".partial"):
        raise InvalidError(
            f"There is already a library in {library}. Restore into another folder with "
            f"--library, or stop its server and move {', '.join(found)} elsewhere."
        )


def _settle_slides(catalog: Catalog, old: Path, new: Path) -> list[str]:
    """Point slides from S3 to the new library's copies, and name the slides that are not here."""
    before, after = Buckets(old), Buckets(new)

    def moved(path: str | None) -> str | None:
        return path and str(after.path_of(before.name_of(Path(path))))

    slides = [
        slide.model_copy(update={"path": moved(slide.path), "outline": moved(slide.outline)})
        for slide in catalog.snapshot().slides.values()
    ]
    catalog.publish(slides)
    return [after.name_of(Path(s.path)) for s in slides if not os.access(s.path, os.R_OK)]


def _fetch_index(
    source: Destination, backup: Backup, files: IndexFiles, progress: Progress
) -> list[str]:
    stored, lost = source.sizes(INDEX), []
    for done, (name, size) in enumerate(backup.index.items()):
        progress(done / len(backup.index), name)
        if files.path(name).exists() and files.path(name).stat().st_size == size:
            continue
        if stored.get(name) != size:
            lost.append(name)
            continue
        with files.writing(name) as copy:
            source.download(f"{INDEX}/{name}", copy)
    return lost
