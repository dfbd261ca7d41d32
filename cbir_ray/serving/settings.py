"""What an operator can set, in a YAML file or in a Serve config's `args`."""

import hashlib
import os
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import AfterValidator, Field, HttpUrl, model_validator

from cbir_ray.calls.endpoint import parse
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.base import Model
from cbir_ray.models.slides import S3

FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


def _folder_or_url(place: str | Path) -> str | Path:
    if str(place).startswith(S3):
        return place
    if "://" in str(place):
        raise ValueError(f"{place} is neither a folder nor an {S3} URL")
    return Path(place).expanduser().resolve()


Folder = Annotated[str | Path, AfterValidator(_folder_or_url)]
Seconds = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]


class Peer(Model):
    """Another deployment that queries are passed on to."""

    name: str = Field(pattern=r"^[\w.-]{1,60}$")
    url: HttpUrl
    token_file: FullPath | None = None
    """A file that holds the token which the peer made for this deployment."""
    trust: FullPath | None = None
    """A PEM file with the peer's certificate or its authority, if the system lacks it."""
    mirror: bool = False
    """The peer holds the same slides, and is asked only when this cluster is at its limit."""
    private_queries: bool = False
    """The peer may see descriptors of uploads and of slides that are not tagged `cloud=yes`."""
    deadline_seconds: Seconds = 5

    def token(self) -> str:
        try:
            return self.token_file.read_text("utf-8-sig") if self.token_file else ""
        except (OSError, UnicodeError) as error:
            raise InvalidError(
                f"Cannot read the token for the peer {self.name}: {error}."
            ) from None


class Storage(Model):
    """A store through which other nodes get their files, in place of a shared folder."""

    url: str
    """Anything that fsspec can write to, such as `s3://bucket/cbir`."""
    onprem: bool = False
    """The store is on the premises, so it may also hold slides that are not tagged `cloud=yes`."""
    options: dict[str, Any] = Field(default={})
    """For fsspec, such as `endpoint_url`. Credentials come from each node's environment."""


class Backups(Model):
    """Backups that the server makes by itself."""

    to: Folder
    """A folder on the library's node, or an `s3://` URL. It gets the data of private slides too."""
    every_hours: float = Field(default=24, gt=0, le=24 * 366)
    keep: Count = 14
    options: dict[str, Any] = Field(default={})
    """For fsspec, such as `endpoint_url` or `profile`."""


class Settings(Model):
    """One deployment."""

    library: FullPath = Field(default=Path("cbir-library"), validate_default=True)
    slide_folders: list[Folder] = Field(default=[])
    """The only folders and `s3://` URLs from which a request can have slides indexed."""

    shards: Count | None = None
    """A fixed number of shards for each site's slides, in place of one that follows their size."""
    shard_cells: Count = 150_000_000
    """The feature-map cells that one shard holds: about 130 large slides, in 4 GB."""
    max_replicas: Count | None = None
    """For each shard. 8 on a cluster, and a quarter of the cores on one machine, unless given."""
    replica_load: float = Field(default=1.5, gt=0)
    """The mean number of calls in hand that one replica should carry."""
    replica_cpus: float = Field(default=1, ge=0)
    """What a search actor reserves. It decides how many fit on a node."""
    cache_mb: Count = 256
    """The tile cache of each search actor and worker."""
    max_ingress: Count | None = None
    """Ingress replicas: a quarter of the cores of the library's node unless given."""
    scale_up_seconds: Seconds = 5
    """How long load has to stay high before an actor is added."""
    scale_down_seconds: Seconds = 120
    """How long load has to stay low before an actor is released."""

    cloud: bool = False
    """Use nodes labelled `site=cloud`, for slides tagged `cloud=yes`, once on-prem is full."""
    cloud_workers: int = Field(default=8, ge=0)
    """The most workers that a backlog of indexing or scans starts in the cloud."""
    private_queries_in_cloud: bool = False
    """Cloud nodes may see descriptors of uploads and of slides that are not tagged `cloud=yes`."""
    storage: Storage | None = None
    staging: Path = Path("~/.cache/cbir-ray/staging")
    """Where every other node keeps copies of its shards' files, on its own disk."""
    peers: list[Peer] = Field(default=[])
    backups: Backups | None = None

    max_requests: Count = 64
    """The calls that one ingress replica has in hand. More get 503."""
    max_searches: Count = 16
    """The searches that one ingress replica has in hand before it passes more to a mirror."""
    deadline_seconds: Seconds = 60
    """How long a call to an actor may take."""
    silence_seconds: Seconds = 8
    """How long a search actor may ignore health checks before it is replaced."""

    @model_validator(mode="after")
    def _names_each_peer_once(self) -> Self:
        if len({peer.name for peer in self.peers}) < len(self.peers):
            raise ValueError("two peers have the same name")
        return self

    @model_validator(mode="after")
    def _keeps_backups_from_cloud_nodes(self) -> Self:
        if self.backups and self.storage:
            shared = self.storage.url.removeprefix("file://")
            if Path(self.backups.to).is_relative_to(shared):
                raise ValueError("the backups are inside `storage`, which every node can read")
        return self

    @classmethod
    def read(cls, file: Path | None, **given: Any) -> Self:
        """Read a YAML file, if there is one. What is `given` comes first."""
        try:
            fields = (yaml.safe_load(file.read_bytes()) if file else None) or {}
        except OSError as error:
            raise NotFoundError(f"Cannot read the settings {file}: {error.strerror}.") from None
        except yaml.YAMLError as error:
            raise InvalidError(f"{file} is not YAML: {' '.join(str(error).split())}.") from None
        if not isinstance(fields, dict):
            raise InvalidError(f"{file} should hold lines such as `shards: 2`.")
        try:
            return parse(cls, **{str(key): value for key, value in fields.items()} | given)
        except InvalidError as error:
            raise InvalidError(str(error).replace("The request is", "The settings are")) from None

    def for_one_machine(self) -> Self:
        """Actors share the machine's cores and reserve none, as no node can be added for them."""
        replicas = self.max_replicas or max(1, (os.cpu_count() or 1) // 4)
        # Here silence more likely means a busy machine than a lost node.
        silence = max(self.silence_seconds, 20)
        fields = {"replica_cpus": 0, "max_replicas": replicas, "silence_seconds": silence}
        return self.model_copy(update={**fields, "cloud": False})

    @property
    def library_id(self) -> str:
        return hashlib.sha256(os.fsencode(self.library)).hexdigest()[:12]

    @property
    def namespace(self) -> str:
        """Where this deployment's named actors are. New settings get new actors."""
        version = hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]
        return f"cbir-{self.library_id}-{version}"
