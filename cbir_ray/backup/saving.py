"""Making a backup. Searches and labels go on meanwhile."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from cbir_ray.atlas.store import write_lock
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.batch import Progress
from cbir_ray.backup import history
from cbir_ray.backup.destination import INDEX, MANIFEST, OWNER, Backup, Destination, sha256
from cbir_ray.catalog.catalog import FILE, Catalog
from cbir_ray.errors import DamagedError, InvalidError, UnavailableError
from cbir_ray.index import locks

_AUDIT_LOG = "audit.jsonl"
_ATTEMPTS = 5


def back_up(
    archive: Archive,
    to: Destination,
    keep: int | None = None,
    progress: Progress = lambda share, name: None,
) -> Backup:
    """Add a backup, copying only the index files that are new. Then delete all but `keep`."""
    library = archive.files.folder.parent.resolve()
    if to.folder and to.folder.is_relative_to(library):
        raise InvalidError(f"{to.url} is inside the library, and would be lost with it.")
    with working_folder(library) as folder:
        _claim(to, history.identity(archive.catalog), folder)
        for _ in range(_ATTEMPTS):
            backup = _take_snapshot(archive, library, folder)
            if _copy_index(archive, backup, to, progress):
                break
        else:
            raise UnavailableError("Index files kept being replaced: back up again later.")
        (folder / MANIFEST).write_text(backup.model_dump_json(), "utf-8")
        for name in (*backup.files, MANIFEST):
            to.upload(folder / name, f"{backup.name}/{name}")
        history.record_backup(archive.catalog, to.url, backup.created)
        _prune(to, backup, keep)
    return backup


@contextmanager
def working_folder(library: Path) -> Iterator[Path]:
    """Give an empty private folder in the library, to one backup or restore at a time."""
    folder = library / ".backup"
    try:
        library.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(library / ".backup.lock", mode=0o600):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise UnavailableError(f"Cannot work in {library}: {error.strerror}.") from None


def _claim(to: Destination, identity: str, folder: Path) -> None:
    """Otherwise an empty library on a new disk would replace the lost one's backups, one by one."""
    present = to.top_level()
    if OWNER in present:
        if to.read(OWNER).strip() != identity.encode():
            raise InvalidError(
                f"{to.url} holds the backups of another library: restore that one, or back up to "
                "another place."
            )
    elif any(not name.startswith((".", "lost+found", OWNER)) for name in present):
        raise InvalidError(f"{to.url} holds other files: give backups a folder of their own.")
    else:
        (folder / OWNER).write_text(identity)
        to.upload(folder / OWNER, OWNER)


def _take_snapshot(archive: Archive, library: Path, folder: Path) -> Backup:
    """Copy the catalog and the audit log into `folder`, and list that moment's index files."""
    index: dict[str, int] = {}
    with locks.publishing(archive.files), write_lock(archive):
        created = datetime.now(UTC)
        archive.catalog.copy_to(folder / FILE)
        for path in archive.files.folder.glob("*/**/*"):
            with suppress(FileNotFoundError):
                if path.is_file() and path.suffix != ".partial" and not path.name.startswith("."):
                    index[str(path.relative_to(archive.files.folder))] = path.stat().st_size
    try:
        with closing(Catalog(folder)) as copy:
            copy.verify()
            slides = len(copy.snapshot().slides)
    except DamagedError:
        raise DamagedError(
            f"The catalog of {library} is damaged, and was not backed up: restore an earlier one."
        ) from None
    with suppress(FileNotFoundError):
        shutil.copyfile(library / _AUDIT_LOG, folder / _AUDIT_LOG)
    files = {name: sha256(folder / name) for name in (FILE, _AUDIT_LOG) if (folder / name).exists()}
    return Backup(created=created, library=str(library), slides=slides, files=files, index=index)


def _copy_index(archive: Archive, backup: Backup, to: Destination, progress: Progress) -> bool:
    """Return False if a listed file has been removed since, which calls for a new snapshot."""
    stored, whole = to.sizes(INDEX), True
    new = [name for name, size in backup.index.items() if stored.get(name) != size]
    for done, name in enumerate(new):
        progress(done / len(new), name)
        try:
            to.upload(archive.files.path(name), f"{INDEX}/{name}")
        except UnavailableError:
            if archive.files.path(name).exists():
                raise
            whole = False
    return whole


def _prune(to: Destination, latest: Backup, keep: int | None) -> None:
    """Delete unfinished and old backups, and the index files that only those named."""
    # The latest is kept even if the clock has been put back.
    earlier = [name for name in reversed(to.finished()) if name != latest.name]
    kept = {latest.name, *earlier[: keep - 1 if keep else None]}
    for name in set(to.begun()) - kept:
        to.remove_backup(name)
    needed = {file for name in kept for file in to.backup(name).index}
    for file in to.sizes(INDEX).keys() - needed:
        to.remove(f"{INDEX}/{file}")
