"""A library in this process."""

import os
from pathlib import Path
from typing import Any, Self

from cbir_ray.backend.batch import Progress
from cbir_ray.calls import Calls
from cbir_ray.calls.endpoint import Endpoint, Reply, Request, parse
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.migration import NEEDS_CODES
from cbir_ray.index.files import IndexFiles
from cbir_ray.local import OneShard, local_backend
from cbir_ray.models.check import CheckReport
from cbir_ray.models.slides import Indexing, IndexReport, outline_in_full


class Library(Calls):
    """Index and search without a server. It is safe in threads, and beside other processes.

    `path` defaults to `CBIR_LIBRARY`, then `./cbir-library`. The folder is made if need be. A
    library of an older format is upgraded when it is opened, and `upgrading` is told the progress.
    """

    def __init__(
        self, path: str | Path | None = None, *, upgrading: Progress = lambda share, slide: None
    ) -> None:
        self.path = Path(path or os.environ.get("CBIR_LIBRARY") or "cbir-library")
        self.path = self.path.expanduser().absolute()
        files = IndexFiles.of_library(self.path)
        self._shard = OneShard(files)
        self.backend = local_backend(Catalog(self.path), files, self._shard)
        if self.backend.archive.catalog.documents(NEEDS_CODES[0]):
            from cbir_ray.ingest.indexer import finish_upgrade

            finish_upgrade(self.backend.archive, upgrading)

    def call(self, endpoint: Endpoint[Request, Reply], request: Request, **path: str) -> Reply:
        return endpoint.handler()(self.backend, request, **path)

    def index(
        self, *paths: str | Path, progress: Progress = lambda share, slide: None, **options: Any
    ) -> IndexReport:
        """Add slides, folders or CSV manifests. A slide that fails is reported, not raised.

        `options` are `profile`, `mpp`, `smallest`, `outline` and `encoder`, as in `Indexing`.
        """
        from cbir_ray.ingest.indexer import index

        outline = outline_in_full(options.pop("outline", None))
        request = parse(Indexing, paths=list(map(str, paths)), outline=outline, **options)
        return index(self.backend.archive, request, progress)

    def check(self, progress: Progress = lambda share, slide: None) -> CheckReport:
        """Verify every index file, and rebuild those that are damaged."""
        from cbir_ray.ingest.check import check

        return check(self.backend.archive, progress)

    def close(self) -> None:
        if self.backend.jobs:
            self.backend.jobs.close()
        self._shard.close()
        self.backend.archive.catalog.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
