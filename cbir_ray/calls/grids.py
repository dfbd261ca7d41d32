"""Sampling slides on a stereological grid, and labelling its points."""

from collections.abc import Iterable, Mapping
from typing import Any

from cbir_ray import atlas
from cbir_ray.calls.endpoint import Caller, Endpoint, parse
from cbir_ray.models.annotations import ShapeFormat
from cbir_ray.models.base import Nothing
from cbir_ray.models.files import File
from cbir_ray.models.grids import Grid, GridExport, GridLabels, GridList, GridSummary, Sampling

_ONE = "/v1/grids/{grid}"
SAMPLE = Endpoint("POST", "/v1/grids", Sampling, GridList, lambda: atlas.grids.sample)
GRIDS = Endpoint("GET", "/v1/grids", Nothing, GridList, lambda: atlas.grids.listing)
EXPORT_GRIDS = Endpoint("POST", "/v1/grid-files", GridExport, File, lambda: atlas.grids.export)
GRID = Endpoint("GET", _ONE, Nothing, Grid, lambda: atlas.grids.show)
LABEL_GRID = Endpoint("POST", f"{_ONE}/labels", GridLabels, GridSummary, lambda: atlas.grids.label)
REMOVE_GRID = Endpoint("DELETE", _ONE, Nothing, Nothing, lambda: atlas.grids.remove, admin=True)


class GridCalls(Caller):
    def sample(self, *slides: str, **options: Any) -> list[GridSummary]:
        """Lay a grid over each slide's tissue. `options` are `step`, `patch`, `unit` and `seed`."""
        return self.call(SAMPLE, parse(Sampling, slides=slides, **options)).grids

    def grids(self) -> list[GridSummary]:
        """List the grids, with the area fractions that their labels give."""
        return self.call(GRIDS, Nothing()).grids

    def grid(self, grid: str) -> Grid:
        """Look up a grid's points and labels."""
        return self.call(GRID, Nothing(), grid=grid)

    def label_grid(self, grid: str, labels: Mapping[int, str | None]) -> GridSummary:
        """Label points by their position in the grid. None takes a label back."""
        return self.call(LABEL_GRID, parse(GridLabels, labels=labels), grid=grid)

    def export_grids(
        self, grids: Iterable[str], format: ShapeFormat, *, types: Iterable[str] = ()
    ) -> File:
        """Write grids to label elsewhere. In ImageScope, each of `types` is a layer to draw in."""
        request = parse(GridExport, grids=list(grids), format=format, types=list(types))
        return self.call(EXPORT_GRIDS, request)

    def remove_grid(self, grid: str) -> None:
        """Delete a grid and its labels."""
        self.call(REMOVE_GRID, Nothing(), grid=grid)
