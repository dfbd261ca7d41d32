"""How a call is declared, and how Python arguments become its request."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, TypeVar

from pydantic import ValidationError

from cbir_ray.errors import InvalidError
from cbir_ray.models.base import Model

if TYPE_CHECKING:
    from cbir_ray.backend.context import Backend

Request = TypeVar("Request", bound=Model)
Reply = TypeVar("Reply", bound=Model)

ENDPOINTS: list["Endpoint[Any, Any]"] = []


@dataclass(frozen=True)
class Endpoint(Generic[Request, Reply]):
    """One call of the API. Creating it adds it to `ENDPOINTS`, from which the server routes."""

    method: Literal["GET", "POST", "PATCH", "DELETE"]
    path: str
    """Its `{names}` reach the handler as keyword arguments."""
    request: type[Request]
    """The query string of a GET or DELETE, and otherwise the JSON body."""
    reply: type[Reply]
    handler: "Callable[[], Callable[Concatenate[Backend, Request, ...], Reply]]"
    """Returns the function that answers the call. Its module is imported only then, which keeps
    start-up short and spares a client the libraries that searching needs."""
    admin: bool = False
    """Whether a reader's token is not enough."""

    def __post_init__(self) -> None:
        ENDPOINTS.append(self)


class Caller(ABC):
    """Something that can make calls: in this process, or over HTTP."""

    @abstractmethod
    def call(self, endpoint: Endpoint[Request, Reply], request: Request, **path: str) -> Reply:
        """Make any call with a request model. Methods such as `query` build that for you."""


def parse(model: type[Request], **fields: Any) -> Request:
    """Build a request, raising the error that the server would for the same fields."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidError(explain(error.errors())) from None


def explain(problems: Iterable[Mapping[str, Any]]) -> str:
    """Put pydantic's first few problems in one sentence, without repeating the input."""
    parts = []
    for problem in list(problems)[:3]:
        where = ".".join(str(part)[:60] for part in problem["loc"])
        what = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            what = "there is no such field"
        parts.append(f"{where}: {what}" if where else what)
    return f"The request is not valid: {'; '.join(parts)}."
