"""The SQLite file that knows a library's slides, sessions and labels."""

import fcntl
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from cbir_ray import limits
from cbir_ray.catalog.migration import STEPS
from cbir_ray.catalog.records import (
    LabelRecord,
    Place,
    SessionRecord,
    SlideRecord,
    Snapshot,
    spec_from_json,
    spec_to_json,
)
from cbir_ray.encoders.spec import EncoderSpec
from cbir_ray.errors import (
    DamagedError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
    UnsupportedError,
)
from cbir_ray.models.sessions import SessionSummary

FORMAT = 2
"""The version of everything in a library's folder, kept as SQLite's `user_version`."""

FILE = "catalog.sqlite"
_IN_RECORD = {"query", "first_hits", "scanned"}
_IDLE_SESSIONS_KEPT = timedelta(days=30)
_SECONDS_BETWEEN_EXPIRIES = 3600
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (
    one INTEGER PRIMARY KEY CHECK (one = 1), revision INTEGER NOT NULL, encoder TEXT);
INSERT OR IGNORE INTO state VALUES (1, 0, NULL);
CREATE TABLE IF NOT EXISTS slides (
    id TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS sessions (
    id TEXT PRIMARY KEY, name TEXT UNIQUE, created TEXT NOT NULL, author TEXT,
    keys TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS labels (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, hit TEXT NOT NULL,
    slide TEXT NOT NULL, relevant INTEGER NOT NULL, author TEXT, PRIMARY KEY (session, hit));
CREATE TABLE IF NOT EXISTS documents (
    kind TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, name));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Catalog:
    """Each method is one transaction, safe beside other threads and processes."""

    def __init__(self, root: Path) -> None:
        self._root, self._lock = root, threading.RLock()
        self._snapshot: Snapshot | None = None
        self._parsed: dict[str, SlideRecord] = {}
        self._next_expiry = 0.0
        try:
            if not (root / FILE).exists() and any(root.glob("index/maps/*")):
                # A new catalog would have the index files swept away, and hide the loss of labels.
                raise DamagedError(
                    f"The catalog of {root} is missing: restore {FILE} from a backup, or index "
                    "into a new library."
                )
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (root / FILE).exists():
                (root / FILE).touch(mode=0o600)
        except OSError as error:
            raise InvalidError(f"Cannot keep a library in {root}: {error.strerror}.") from None
        with self._using():
            self._db = sqlite3.connect(
                root / FILE, timeout=30, isolation_level=None, check_same_thread=False
            )
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                self._db.close()
                raise UnsupportedError(
                    f"The library {root} has format {version}, and this cbir-ray reads up to "
                    f"format {FORMAT}: upgrade cbir-ray."
                )
            self._db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            if version == 0:
                self._create()
            elif version < FORMAT:
                self._migrate()

    def _migrate(self) -> None:
        with self._writing() as db:
            # Another process may have done it while this one waited for the lock.
            for version in range(db.execute("PRAGMA user_version").fetchone()[0], FORMAT):
                STEPS[version](db)
            db.execute(f"PRAGMA user_version = {FORMAT}")

    def _create(self) -> None:
        # Of two processes that turn WAL on together, SQLite fails one at once, without waiting.
        folder = os.open(self._root, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            self._db.executescript("PRAGMA journal_mode = WAL;" + _SCHEMA)
        finally:
            os.close(folder)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise UnavailableError(f"Cannot use the library {self._root}: {error}.") from None
            except (sqlite3.DatabaseError, ValidationError, json.JSONDecodeError) as error:
                raise DamagedError(
                    f"The catalog of {self._root} is damaged: restore {FILE} from a backup."
                ) from error

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._using(), self._db:
            self._db.execute("BEGIN")
            yield self._db

    @contextmanager
    def _writing(self, *, flush: bool = True) -> Iterator[sqlite3.Connection]:
        """Without `flush` a write survives a killed process, but perhaps not a power cut."""
        with self._using(), self._db:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def verify(self) -> None:
        """Read the whole catalog, and raise `DamagedError` unless its structure is sound."""
        with self._reading() as db:
            if (verdict := db.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)

    def copy_to(self, file: Path) -> None:
        """Write the catalog as it is at one moment to another file. Writers do not wait for it."""
        with self._using(), closing(sqlite3.connect(file)) as copy:
            self._db.backup(copy)

    def revision(self) -> int:
        """A number that grows with every change to the slides."""
        with self._using():
            return int(self._db.execute("SELECT revision FROM state").fetchone()[0])

    def snapshot(self) -> Snapshot:
        with self._reading() as db:
            revision, encoder = db.execute("SELECT revision, encoder FROM state").fetchone()
            if self._snapshot is None or self._snapshot.revision != revision:
                # Parsing only what changed keeps a revision cheap in a library of 10,000 slides.
                self._parsed = {
                    text: self._parsed.get(text) or SlideRecord.model_validate_json(text)
                    for (text,) in db.execute("SELECT record FROM slides ORDER BY id")
                }
                slides = {slide.id: slide for slide in self._parsed.values()}
                self._snapshot = Snapshot(
                    revision, spec_from_json(encoder) if encoder else None, slides
                )
            return self._snapshot

    def publish(self, slides: Sequence[SlideRecord], spec: EncoderSpec | None = None) -> None:
        """Add slides, replacing any of the same id or key. Set the encoder if one is given."""
        with self._writing() as db:
            rows = [(slide.id, slide.key, slide.model_dump_json()) for slide in slides]
            db.executemany("INSERT OR REPLACE INTO slides VALUES (?, ?, ?)", rows)
            db.execute(
                "UPDATE state SET revision = revision + 1, encoder = coalesce(?, encoder)",
                (spec and spec_to_json(spec),),
            )

    def remove_slide(self, slide: SlideRecord) -> list[str]:
        """Forget a slide, and return the saved sessions that had an example or a label on it."""
        with self._writing() as db:
            db.execute("DELETE FROM slides WHERE id = ?", (slide.id,))
            db.execute("UPDATE state SET revision = revision + 1")
            db.execute("UPDATE state SET encoder = NULL WHERE NOT EXISTS (SELECT 1 FROM slides)")
            rows = db.execute(
                "SELECT session FROM labels WHERE instr(hit, :key) = 1 UNION"
                " SELECT id FROM sessions WHERE instr(keys, :key)"
                " AND (name NOT NULL OR id IN (SELECT session FROM labels))",
                {"key": slide.key},
            )
            return [session for (session,) in rows]

    def add_session(self, session: SessionRecord) -> None:
        """Enter a session, or renew its record and keep its name and labels."""
        text = session.model_dump_json(exclude_none=True, include=_IN_RECORD)
        row = (session.id, session.created.isoformat(), session.author, json.dumps(session.keys))
        with self._writing(flush=False) as db:
            db.execute(
                "INSERT INTO sessions VALUES (?, NULL, ?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET record = excluded.record",
                (*row, text),
            )
        if time.monotonic() >= self._next_expiry:
            self.forget_idle_sessions()

    def session(self, session: str) -> tuple[SessionRecord, list[LabelRecord]]:
        """Look a session up by its id or its name. Its labels come oldest first."""
        with self._reading() as db:
            found = self._find(db, session)
            name, created, author, keys, text = db.execute(
                "SELECT name, created, author, keys, record FROM sessions WHERE id = ?", (found,)
            ).fetchone()
            record = SessionRecord(
                id=found,
                name=name,
                created=created,
                author=author,
                keys=json.loads(keys),
                **json.loads(text),
            )
            return record, self._labels(db, found)

    def set_labels(
        self, session: str, changes: Mapping[Place, LabelRecord | None]
    ) -> list[LabelRecord]:
        """Add, replace or take back labels. All are on disk when the session's labels return."""
        with self._writing() if changes else self._reading() as db:
            found = self._find(db, session)
            for place, label in changes.items():
                db.execute("DELETE FROM labels WHERE session = ? AND hit = ?", (found, place.id))
                if label:
                    row = (found, place.id, label.slide, label.relevant, label.author)
                    db.execute("INSERT INTO labels VALUES (?, ?, ?, ?, ?)", row)
            labels = self._labels(db, found)
            if len(labels) > limits.MAX_LABELS_PER_SESSION:
                raise TooLargeError(f"A session holds {limits.MAX_LABELS_PER_SESSION} labels.")
            return labels

    def saved_sessions(self) -> list[SessionSummary]:
        with self._reading() as db:
            rows = db.execute(
                "SELECT id, name, created, sessions.author, count(hit) AS n FROM sessions"
                " LEFT JOIN labels ON session = id GROUP BY id HAVING n OR name NOT NULL"
                " ORDER BY created DESC"
            )
            fields = SessionSummary.model_fields
            return [SessionSummary(**dict(zip(fields, row, strict=True))) for row in rows]

    def name_session(self, session: str, name: str | None) -> str:
        """Set a session's name, and return its id."""
        with self._writing() as db:
            found = self._find(db, session)
            taken = "SELECT 1 FROM sessions WHERE ? IN (id, name) AND id != ?"
            if db.execute(taken, (name, found)).fetchone():
                raise InvalidError(f"Another session is already named {name!r}.")
            db.execute("UPDATE sessions SET name = ? WHERE id = ?", (name, found))
            return found

    def remove_session(self, session: str) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM sessions WHERE id = ?", (self._find(db, session),))

    def forget_idle_sessions(self) -> None:
        """Delete old sessions that were never named or labelled: every query leaves one."""
        self._next_expiry = time.monotonic() + _SECONDS_BETWEEN_EXPIRIES
        with self._writing() as db:
            deleted = db.execute(
                "DELETE FROM sessions WHERE created < ? AND name IS NULL"
                " AND id NOT IN (SELECT session FROM labels)",
                ((datetime.now(UTC) - _IDLE_SESSIONS_KEPT).isoformat(),),
            ).rowcount
        if deleted:
            # On a quiet library, an uploaded image could still be in the write-ahead log.
            with self._using():
                self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def put_document(self, kind: str, name: str, body: str | None) -> None:
        """Keep a small JSON record, such as a token or an atlas's summary. None deletes it."""
        with self._writing() as db:
            db.execute("DELETE FROM documents WHERE kind = ? AND name = ?", (kind, name))
            if body is not None:
                db.execute("INSERT INTO documents VALUES (?, ?, ?)", (kind, name, body))

    def documents(self, kind: str) -> dict[str, str]:
        with self._reading() as db:
            query = "SELECT name, body FROM documents WHERE kind = ? ORDER BY name"
            return dict(db.execute(query, (kind,)))

    @staticmethod
    def _find(db: sqlite3.Connection, session: str) -> str:
        row = db.execute(
            "SELECT id FROM sessions WHERE id = ?1 OR name = ?1", (session,)
        ).fetchone()
        if row is None:
            raise NotFoundError(f"There is no session {session!r}.")
        return str(row[0])

    @staticmethod
    def _labels(db: sqlite3.Connection, session: str) -> list[LabelRecord]:
        rows = db.execute(
            "SELECT hit, slide, relevant, author FROM labels WHERE session = ? ORDER BY rowid",
            (session,),
        )
        return [LabelRecord(Place.from_id(h), s, bool(r), a) for h, s, r, a in rows]
