"""Asking how a deployment is doing."""

from cbir_ray import backend
from cbir_ray.calls.endpoint import Caller, Endpoint
from cbir_ray.models.base import Nothing
from cbir_ray.models.status import Status

STATUS = Endpoint("GET", "/v1/status", Nothing, Status, lambda: backend.status.show)


class StatusCalls(Caller):
    def status(self) -> Status:
        """Describe the library and, on a server, its nodes and actors."""
        return self.call(STATUS, Nothing())
