"""What each call does, wherever the catalog and the shards run."""

import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def handler(name: str) -> Callable[..., Any]:
    """Find an endpoint's `function(backend, request, **path)`."""
    function: Callable[..., Any] = pkgutil.resolve_name(f"{__name__}.{name}")
    return function
