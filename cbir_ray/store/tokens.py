"""Named tokens. The catalog keeps only their hashes."""

import hashlib
import secrets
from datetime import UTC, datetime

from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.base import Model
from cbir_ray.store.catalog import Catalog

_KIND = "token"


class Token(Model):
    name: str
    admin: bool
    created: datetime
    digest: str


def digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def list_tokens(catalog: Catalog) -> list[Token]:
    return [Token.model_validate_json(body) for body in catalog.documents(_KIND).values()]


def add_token(catalog: Catalog, name: str, *, admin: bool = False) -> str:
    """Make a token and return its secret, which cannot be looked up later."""
    if not (name.strip() and name.isprintable() and len(name) <= 100):
        raise InvalidError("A token's name is 1 to 100 printable characters.")
    if name in catalog.documents(_KIND):
        raise InvalidError(f"There is already a token named {name!r}: remove it first.")
    secret = f"cbir_{secrets.token_urlsafe(32)}"
    token = Token(name=name, admin=admin, created=datetime.now(UTC), digest=digest(secret))
    catalog.put_document(_KIND, name, token.model_dump_json())
    return secret


def remove_token(catalog: Catalog, name: str) -> None:
    if name not in catalog.documents(_KIND):
        raise NotFoundError(f"There is no token named {name!r}.")
    catalog.put_document(_KIND, name, None)
