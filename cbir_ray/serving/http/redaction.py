"""Keeps the paths and names of files, which often hold a patient's name, from all but admins.

Every reply and error for such a caller passes through `for_reader`. It looks at the fields that
hold an explanation, in whichever model and at whatever depth they are.
"""

import re
from typing import Any, TypeVar

from cbir_ray.errors import DETAILS
from cbir_ray.models.base import Model
from cbir_ray.models.jobs import Job
from cbir_ray.models.slides import Failure

M = TypeVar("M", bound=Model)

WITHHELD = "A file on the server could not be used. An admin's token is needed to see which."

_EXPLANATIONS = {"detail", "reason", "problem", "message"}
# A full path, or a bucket's URL. A path may hold spaces, so there is no telling where it ends.
_PATH = re.compile(r"""(?:^|[\s'"(\[=])/(?!v1/|docs\b)[^\s/]|\bs3://""")


def for_reader(reply: M) -> M:
    changes = _about_indexing(reply)
    for name, value in (vars(reply) | changes).items():
        if (shown := _shown(name, value)) is not value:
            changes[name] = shown
    return reply.model_copy(update=changes) if changes else reply


def _about_indexing(reply: Model) -> dict[str, Any]:
    """A file that is not indexed yet has no id, so indexing can only speak of it by its name."""
    if isinstance(reply, Failure):
        return {"path": "", "message": WITHHELD}
    if isinstance(reply, Job) and reply.kind == "index":
        error = reply.error and reply.error.model_copy(update={"detail": WITHHELD})
        return {"slide": None, "error": error}
    return {}


def _shown(name: str, value: object) -> object:
    if isinstance(value, Model):
        return for_reader(value)
    if isinstance(value, list):
        return [_shown(name, each) for each in value]
    if isinstance(value, dict):
        return {key: _shown("", each) for key, each in value.items()}
    if isinstance(value, str) and name in _EXPLANATIONS:
        summary = value.partition(DETAILS)[0]
        return WITHHELD if _PATH.search(summary) else summary
    return value
