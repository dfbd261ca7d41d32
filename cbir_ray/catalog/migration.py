"""Bringing an older library's catalog up to the present format. Nothing else knows old formats.

Each step runs inside one transaction, so a kill leaves the library either as it was or as it should
be. No step needs the slides, or encodes anything.
"""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Mapping

from cbir_ray.catalog.records import spec_to_json
from cbir_ray.encoders import families
from cbir_ray.encoders.spec import EncoderSpec

NEEDS_CODES = "upgrade", "codes"
"""The kind and name of the document that stands until a migrated library has its codes again."""

_MOBILENET_GRAPH = "164c4a3089317fb6912e243fbba8851f8b4a462e5b522d77de6b06fa99105803"
"""The SHA-256 of the graph that format 1 made from MobileNet's published weights."""


def _from_format_1(db: sqlite3.Connection) -> None:
    """Format 1 knew its encoder only by name, called grid points cells, and had shorter vectors.

    Its maps stay as they are. Its spaces and codes are dropped, to be made again from the maps.
    """
    (name,) = db.execute("SELECT encoder FROM state").fetchone()
    if name:
        db.execute("UPDATE state SET encoder = ?", (spec_to_json(_spec_in_format_1(db, name)),))
    db.execute("DELETE FROM documents WHERE kind = 'checksum'")
    db.execute(
        "UPDATE slides SET record = json_remove("
        "json_insert(record, '$.points', json_extract(record, '$.cells'), '$.reader_version', 1),"
        " '$.cells', '$.space')"
    )
    db.execute("INSERT INTO documents VALUES (?, ?, '{}')", NEEDS_CODES)
    db.execute("UPDATE state SET revision = revision + 1")


def _spec_in_format_1(db: sqlite3.Connection, name: str) -> EncoderSpec:
    if name == families.COLOUR_TEXTURE.name:
        return families.COLOUR_TEXTURE
    file = f"graphs/{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    query = "SELECT body FROM documents WHERE kind = 'checksum' AND name = ?"
    checksum = json.loads(db.execute(query, (file,)).fetchone()[0])
    if name != families.MOBILENET:
        return families.any_network(name, name, checksum if ":" in name else None, file, checksum)
    if checksum == _MOBILENET_GRAPH:
        return families.mobilenet(name, name, families.MOBILENET_WEIGHTS, file, checksum)
    # Other weights from a folder used to take the name of the published ones.
    own = f"mobilenet:{checksum[:16]}"
    return families.mobilenet(own, own, None, file, checksum)


STEPS: Mapping[int, Callable[[sqlite3.Connection], None]] = {1: _from_format_1}
"""The step that takes a library from each format to the next."""
