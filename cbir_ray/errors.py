"""Everything that cbir-ray raises on purpose. Each message is a sentence that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

DETAILS = " Details: "
"""What follows this in a message may name files, so a server shows it only to admins."""


class CbirError(Exception):
    """The base of all our errors. `status` is the HTTP status that carries it."""

    status = 500


class InvalidError(CbirError):
    """The request cannot be answered as it stands."""

    status = 422


class UnsupportedError(InvalidError):
    """A file is of a kind that cannot be read."""


class DamagedError(InvalidError):
    """A file is of a known kind, but broken."""


class NotFoundError(CbirError):
    """A file, slide, session or other named thing does not exist."""

    status = 404


class TooLargeError(CbirError):
    """The input is past a stated limit."""

    status = 413


class UnauthorisedError(CbirError):
    """A token is needed, and none or a wrong one was given."""

    status = 401


class ForbiddenError(CbirError):
    """The caller may not do this."""

    status = 403


class UnavailableError(CbirError):
    """Something needed is busy or out of reach; the same call may work later."""

    status = 503


@contextmanager
def about_slide(slide: str | None) -> Iterator[None]:
    """Have an error about a slide's file name the slide by its id, if it has one yet."""
    try:
        yield
    except CbirError as error:
        if slide is None:
            raise
        raise type(error)(f"The slide {slide!r} cannot be read.{DETAILS}{error}") from None
