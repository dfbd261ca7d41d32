"""What a library's own catalog remembers of its backups."""

import json
import secrets
from datetime import datetime

from cbir_ray.catalog.catalog import Catalog

_IDENTITY, _FINISHED = "backup/identity", "backup/finished"


def identity(catalog: Catalog) -> str:
    """A random name that tells this library from any other. A restored library keeps it."""
    if not catalog.documents(_IDENTITY):
        catalog.put_document(_IDENTITY, secrets.token_hex(8), "{}")
    return min(catalog.documents(_IDENTITY))


def record_backup(catalog: Catalog, destination: str, created: datetime) -> None:
    catalog.put_document(_FINISHED, destination, json.dumps(created.isoformat()))


def last_backups(catalog: Catalog) -> dict[str, datetime]:
    """For each destination, the time of the last backup that was finished."""
    found = catalog.documents(_FINISHED)
    return {to: datetime.fromisoformat(json.loads(body)) for to, body in found.items()}
