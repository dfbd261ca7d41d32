"""Named tokens. The catalog keeps only their hashes."""

import hashlib
import secrets
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from cbir_ray.catalog.catalog import Catalog
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.base import Model

Role = Literal["peer", "reader", "admin"]

_KIND = "token"


class Token(Model):
    """Whose a token is, what it allows, and the hash of its secret."""

    name: str
    role: Role
    created: datetime
    digest: str


_parsed = lru_cache(maxsize=4096)(Token.model_validate_json)
"""Parsing is cached, because a server lists the tokens for every request."""


def digest(secret: str) -> str:
    """Hash a token's secret. It is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def list_tokens(catalog: Catalog) -> list[Token]:
    return list(map(_parsed, catalog.documents(_KIND).values()))


def add_token(catalog: Catalog, name: str, *, admin: bool = False, peer: bool = False) -> str:
    """Make a token and return its secret, which cannot be looked up later."""
    if not (name.strip() and name.isprintable() and len(name) <= 100):
        raise InvalidError("A token's name is 1 to 100 printable characters.")
    if name in catalog.documents(_KIND):
        raise InvalidError(f"There is already a token named {name!r}: remove it first.")
    secret = f"cbir_{secrets.token_urlsafe(32)}"
    role: Role = "peer" if peer else "admin" if admin else "reader"
    token = Token(name=name, role=role, created=datetime.now(UTC), digest=digest(secret))
    catalog.put_document(_KIND, name, token.model_dump_json())
    return secret


def remove_token(catalog: Catalog, name: str) -> None:
    if name not in catalog.documents(_KIND):
        raise NotFoundError(f"There is no token named {name!r}.")
    catalog.put_document(_KIND, name, None)
