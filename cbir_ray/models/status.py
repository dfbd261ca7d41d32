"""How a deployment is doing."""

from typing import Literal

from cbir_ray.models.base import Model

Site = Literal["onprem", "cloud"]


class Node(Model):
    id: str
    site: Site
    """A node counts as `cloud` unless it is labelled `site=onprem`."""
    cpus: float
    library: bool
    """Whether its disk holds the library. The ingress and the catalog run there."""
    head: bool


class Replica(Model):
    """One search actor."""

    shard: str
    state: Literal["waiting for a node", "warming", "serving", "draining"]
    site: Site | None
    node: str | None
    pid: int | None
    slides: int
    load: float
    """The mean number of calls in progress, over the last few seconds."""
    problem: str | None
    """Why it cannot load its slides."""


class Worker(Model):
    """One actor that indexes and scans."""

    state: Literal["starting", "idle", "busy"]
    site: Site
    node: str | None
    pid: int | None


class Cluster(Model):
    """The nodes and actors of a server."""

    nodes: list[Node]
    replicas: list[Replica]
    workers: list[Worker]
    waiting_tasks: int
    finished_tasks: dict[Site, int]
    cache_hits: int
    """Reads of the search actors' tile caches that found their tile."""
    cache_misses: int
    ingress_replicas: int
    pids: dict[str, int]
    """Process ids on the library's node, by role."""


class Status(Model):
    """A library, the caller's rights in it, and what serves it."""

    version: str
    user: str | None
    admin: bool
    slides: int
    encoder: str | None
    open_jobs: int | None
    """Null while a server's jobs actor does not answer."""
    peers: list[str]
    cluster: Cluster | None
    """Null for a library that is used in process, without a server."""
