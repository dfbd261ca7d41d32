"""Laying stereological grids over slides, and keeping the labels on their points."""

import hashlib
import secrets
from datetime import UTC, datetime

import numpy as np
from pydantic import Field

from cbir_ray.annotations.files import write_annotations
from cbir_ray.annotations.shapes import Annotation, corners
from cbir_ray.atlas import stereology
from cbir_ray.atlas.patch_centres import GRID_NOTE, PATCH_NOTE
from cbir_ray.atlas.patches import mask_of, object_centres, scale_of
from cbir_ray.atlas.store import write_lock
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.errors import InvalidError, NotFoundError, TooLargeError
from cbir_ray.models.base import Model, Nothing, Region
from cbir_ray.models.files import File
from cbir_ray.models.grids import (
    MAX_POINTS_PER_GRID,
    Grid,
    GridExport,
    GridLabels,
    GridList,
    GridPoint,
    GridSummary,
    Sampling,
)

_KIND = "grids"


class _Entry(Model):
    """A grid in the list of grids. Its points are a document of their own."""

    key: str
    summary: GridSummary


class _Points(Model):
    points: list[tuple[float, float]]
    labels: dict[int, tuple[str, str | None]] = Field(default_factory=dict)
    """The label and its author, by the point's position."""


def sample(backend: Backend, request: Sampling) -> GridList:
    """Lay a square grid with a random start over the tissue of each slide."""
    archive, snapshot = backend.archive, backend.archive.snapshot()
    seed = secrets.randbelow(10**6) if request.seed is None else request.seed
    slides = [snapshot.slide(name) for name in dict.fromkeys(request.slides)]
    laid = [_lay(archive, snapshot, slide, request, seed) for slide in slides]
    with write_lock(archive):
        # The same seed gives the same grid, which keeps any labels that it has.
        known = _entries(archive)
        for entry, points in laid:
            if entry.summary.id not in known:
                known[entry.summary.id] = _store(archive, entry, points)
    return GridList(grids=[known[entry.summary.id].summary for entry, _ in laid])


def listing(backend: Backend, request: Nothing) -> GridList:
    """List the grids of the library's slides, oldest first."""
    summaries = (entry.summary for entry in _entries(backend.archive).values())
    return GridList(grids=sorted(summaries, key=lambda summary: summary.created))


def show(backend: Backend, request: Nothing, grid: str) -> Grid:
    """Get a grid's points and their labels."""
    return _grid(backend.archive, grid)


def label(backend: Backend, request: GridLabels, grid: str) -> GridSummary:
    """Label points of a grid, and get the area fractions so far."""
    with write_lock(backend.archive):
        entry, stored = _load(backend.archive, grid)
        labels = dict(stored.labels)
        for number, name in request.labels.items():
            if not 0 <= number < len(stored.points):
                raise InvalidError(
                    f"The grid has {len(stored.points)} points, and none is {number}."
                )
            labels.pop(number, None)
            labels |= {number: (name, backend.user)} if name else {}
        return _store(backend.archive, entry, stored.model_copy(update={"labels": labels})).summary


def remove(backend: Backend, request: Nothing, grid: str) -> Nothing:
    """Delete a grid and its labels."""
    with write_lock(backend.archive):
        _load(backend.archive, grid)
        backend.archive.catalog.put_document(_KIND, grid, None)
        backend.archive.catalog.put_document(f"{_KIND}/{grid}", "points", None)
    return Nothing()


def export(backend: Backend, request: GridExport) -> File:
    """Download grids to label in QuPath, ImageScope or a spreadsheet."""
    archive, squares = backend.archive, request.format != "csv"
    shapes = [
        s for grid in dict.fromkeys(request.grids) for s in annotations(archive, grid, squares)
    ]
    return write_annotations(
        shapes, request.format, "grid", archive.snapshot().slides, request.types
    )


def annotations(archive: Archive, name: str, squares: bool = False) -> list[Annotation]:
    """A grid's points, or the patches round them, with notes that record the sampling."""
    grid = _grid(archive, name)
    notes = {
        GRID_NOTE: str(grid.seed),
        "grid start": "{:.0f} {:.0f}".format(*grid.start),
        "grid step": f"{grid.step:g}",
        PATCH_NOTE: str(grid.patch),
    }
    square = corners(-grid.patch / 2, -grid.patch / 2, grid.patch, grid.patch)
    return [
        Annotation(
            "outline" if squares else "point",
            np.array([[point.x, point.y]]) + (square if squares else 0),
            label=point.label,
            slide=grid.slide,
            notes=notes,
        )
        for point in grid.points
    ]


def _lay(
    archive: Archive, snapshot: Snapshot, slide: SlideRecord, request: Sampling, seed: int
) -> tuple[_Entry, _Points]:
    in_microns = request.unit == "um"
    usual, pixel = (stereology.PAPER_MPP, scale_of(slide)) if in_microns else (1, 1)
    step = max(1, round((request.step or stereology.STEP * usual) / pixel))
    patch = max(1, round((request.patch or stereology.PATCH * usual) / pixel))
    start = stereology.random_start(step, [seed, int(slide.key, 16)])
    first = np.add(start, slide.bounds.box[:2])
    if (cells := object_centres(archive, snapshot, slide)) is not None:
        points = stereology.nearest_to_grid(cells, first, step)
    else:
        everywhere = stereology.grid(slide.bounds, step, start)
        mask = mask_of(archive, snapshot, slide)
        points = stereology.on_tissue(everywhere, patch, slide.bounds, mask.coverage)
    if len(points) > MAX_POINTS_PER_GRID:
        raise TooLargeError(
            f"A step of {step} px puts {len(points):,} points on the slide {slide.id!r}, and a "
            f"grid holds {MAX_POINTS_PER_GRID:,}."
        )
    summary = GridSummary(
        id=hashlib.sha256(f"{slide.key} {seed} {step} {patch}".encode()).hexdigest()[:12],
        slide=slide.id,
        created=datetime.now(UTC),
        seed=seed,
        start=first.tolist(),
        step=step,
        patch=patch,
        size=len(points),
        fractions=[],
    )
    return _Entry(key=slide.key, summary=summary), _Points(points=points.tolist())


def _entries(archive: Archive) -> dict[str, _Entry]:
    """The grids of the library's slides. A removed slide's grids are kept, in case it returns."""
    slides, entries = archive.snapshot().by_key, {}
    for name, text in archive.catalog.documents(_KIND).items():
        entry = _Entry.model_validate_json(text)
        if slide := slides.get(entry.key):
            # A stored summary may count two spellings of one type apart.
            fractions = stereology.area_fractions(
                {f.label: f.points for f in entry.summary.fractions}
            )
            summary = entry.summary.model_copy(update={"slide": slide.id, "fractions": fractions})
            entries[name] = _Entry(key=entry.key, summary=summary)
    return entries


def _load(archive: Archive, grid: str) -> tuple[_Entry, _Points]:
    entry, documents = _entries(archive).get(grid), archive.catalog.documents(f"{_KIND}/{grid}")
    if not entry or not documents:
        raise NotFoundError(f"There is no grid {grid!r}.")
    return entry, _Points.model_validate_json(documents["points"])


def _store(archive: Archive, entry: _Entry, points: _Points) -> _Entry:
    fractions = stereology.area_fractions(name for name, _ in points.labels.values())
    entry = _Entry(key=entry.key, summary=entry.summary.model_copy(update={"fractions": fractions}))
    archive.catalog.put_document(f"{_KIND}/{entry.summary.id}", "points", points.model_dump_json())
    archive.catalog.put_document(_KIND, entry.summary.id, entry.model_dump_json())
    return entry


def _grid(archive: Archive, name: str) -> Grid:
    entry, stored = _load(archive, name)
    bounds = archive.snapshot().slide(entry.summary.slide).bounds
    boxes = stereology.patches_at(np.reshape(stored.points, (-1, 2)), entry.summary.patch, bounds)
    points = [
        GridPoint(x=x, y=y, region=Region.of(*box), label=label, author=author)
        for number, ((x, y), box) in enumerate(zip(stored.points, boxes.tolist(), strict=True))
        for label, author in [stored.labels.get(number, (None, None))]
    ]
    return Grid(**dict(entry.summary), points=points)
