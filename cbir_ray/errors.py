"""Everything that cbir-ray raises on purpose. Each message is a sentence that names the cause."""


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
