"""An error on its way between a server and a client."""

import logging
from typing import Self

from cbir_ray import errors
from cbir_ray.models.base import Model

MEDIA_TYPE = "application/problem+json"


class Problem(Model):
    """An error, as RFC 9457 has it."""

    title: str
    """The kind of error, such as `NotFoundError`."""
    status: int
    detail: str
    """A sentence that names the cause."""

    @classmethod
    def of(cls, error: Exception) -> Self:
        """Describe an error. An unexpected one may hold private details, so only the log has it."""
        if not isinstance(error, errors.CbirError):
            logging.getLogger("cbir_ray").error("A call failed", exc_info=error)
            error = errors.CbirError("cbir-ray met an error of its own, which its log describes.")
        # A file's name can hold bytes that are not text.
        detail = str(error).encode(errors="backslashreplace").decode()
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return cls(title=kind.__name__, status=error.status, detail=detail)

    def as_error(self) -> errors.CbirError:
        kind = vars(errors).get(self.title)
        known = isinstance(kind, type) and issubclass(kind, errors.CbirError)
        return (kind if kind and known else errors.CbirError)(self.detail)
