"""The master's side of a pixel scan: making its tasks, and merging what the workers send back."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import cast

import numpy as np

from cbir_ray.backend.archive import Archive, Task
from cbir_ray.backend.caps import Caps
from cbir_ray.backend.ranking import Ranked
from cbir_ray.backend.residency import Origin
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import Place, SessionRecord, SlideRecord, Snapshot
from cbir_ray.errors import CbirError
from cbir_ray.models.base import Region
from cbir_ray.models.hits import Missing
from cbir_ray.paper.matcher import Block, Matcher, Stopwatch
from cbir_ray.paper.patch import Patch
from cbir_ray.paper.plan import Scan
from cbir_ray.paper.ranking import Windows
from cbir_ray.paper.settings import OVERLAP, Settings
from cbir_ray.search.examples import example_places
from cbir_ray.slides import decode_image

Watcher = Callable[[float, list[Ranked] | None], None]
"""A callback that gets the share of the scan that is done, and now and then its best places."""

_Outcome = tuple[Windows, list[Missing]]

# A task is about a quarter of a second's work, or one block where that is more.
_TASK_PIXELS = {"hah": 16e6, "cooc": 8e6, "gabor": 0.4e6}
_SECONDS_BETWEEN_RANKINGS = 1


def run_scan(
    archive: Archive,
    snapshot: Snapshot,
    session: SessionRecord,
    slides: Sequence[SlideRecord],
    rings: int,
    hits: int,
    watch: Watcher | None = None,
) -> tuple[list[Ranked], list[Missing]]:
    """Scan slides for a session's examples. Also return the slides that could not be read."""
    query = session.query
    assert query.method != "dense"
    settings = Settings(
        query.method, rings, query.overlap or OVERLAP, (*(query.scales or [1]),), hits
    )
    patches, origin = _patches(archive, snapshot, session), Origin.of_query(session)
    # The examples' own places take up room until the page leaves them out.
    caps = Caps(query.per_slide, query.per_case).loosened(plus=len(query.all_examples))
    scan = Scan(patches, slides, settings, caps, [slide.case for slide in slides])
    batches = list(_batches(scan.blocks, slides, settings))
    tasks = []
    for batch in batches:
        read = {block.slide: slides[block.slide] for block in batch}
        keys = {number: slide.key for number, slide in read.items()}
        tasks.append(Task(list(read.values()), partial(_search, scan.matcher, batch, keys), origin))

    sizes = [sum(map(_pixels, batch)) for batch in batches]
    left, ranked_at = (total := sum(sizes)), -np.inf
    missing: dict[str, Missing] = {}
    finishing = cast(Generator[tuple[int, _Outcome]], archive.workers.run(snapshot, tasks))
    with closing(finishing):
        for number, (found, unread) in finishing:
            scan.add(found)
            missing |= {gap.slides[0]: gap for gap in unread}
            left -= sizes[number]
            if watch and time.monotonic() > ranked_at + _SECONDS_BETWEEN_RANKINGS:
                watch(1 - left / total, _ranked(scan, slides))
                ranked_at = time.monotonic()
            elif watch:
                watch(1 - left / total, None)
    return _ranked(scan, slides), [missing[name] for name in sorted(missing)]


def _patches(archive: Archive, snapshot: Snapshot, session: SessionRecord) -> list[Patch]:
    """The pixels of the session's examples, without those whose slides have gone."""
    images = [
        (each.image, each.mpp) for each in session.query.all_examples if each.image is not None
    ]
    patches = [Patch.of_image(decode_image(data), mpp) for data, mpp in images]
    for place in example_places(session):
        if slide := snapshot.by_key.get(place.key):
            patches.append(archive.shards.ask(snapshot, slide, partial(read_patch, place)))
    return patches


def read_patch(place: Place, shard: Shard) -> Patch:
    record = shard.by_key[place.key]
    return Patch.read(shard.slide(record), place.region, record.mpp)


def _pixels(block: Block) -> int:
    extent = block.grid.extent
    return extent.width * extent.height


def _batches(
    blocks: list[Block], slides: Sequence[SlideRecord], settings: Settings
) -> Iterator[list[Block]]:
    """Cut the blocks into tasks, keeping apart the slides that may go to the cloud."""
    for cloud in (False, True):
        batch: list[Block] = []
        pixels = 0
        for block in (block for block in blocks if slides[block.slide].cloud == cloud):
            # All sizes of window on a small image share one read.
            small = slides[block.slide].bounds.side <= settings.block_side / 2
            if pixels >= _TASK_PIXELS[settings.method] and not (
                small and batch[-1].slide == block.slide
            ):
                yield batch
                batch, pixels = [], 0
            batch.append(block)
            pixels += _pixels(block)
        if batch:
            yield batch


def _search(matcher: Matcher, blocks: list[Block], keys: dict[int, str], shard: Shard) -> _Outcome:
    found: list[Windows] = []
    missing = []
    for number, some in groupby(blocks, lambda block: block.slide):
        record = shard.by_key[keys[number]]
        try:
            found += matcher.search(
                list(some), shard.slide(record), shard.mask(record), Stopwatch()
            )
        except CbirError as error:
            missing.append(Missing(reason=str(error), slides=[record.id]))
    return Windows.joined(found), missing


def _ranked(scan: Scan, slides: Sequence[SlideRecord]) -> list[Ranked]:
    numbers, boxes, distances = (column.tolist() for column in scan.ranking.objects())
    return [
        Ranked.on(slide, Region.of(*box), 1 / (1 + distance))
        for slide, box, distance in zip((slides[n] for n in numbers), boxes, distances, strict=True)
    ]
