"""A suite's indexed slides, and the pixel scans of many queries over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cbir_ray.arrays import Doubles
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.evaluation.suite import Marked, Suite
from cbir_ray.models.base import Region
from cbir_ray.paper.matcher import Block, Matcher, Stopwatch
from cbir_ray.paper.patch import Patch
from cbir_ray.paper.plan import Scan
from cbir_ray.paper.settings import Settings
from cbir_ray.slides import Mask, Slide


class Found(NamedTuple):
    """One query's hits, nearest first."""

    hits: list[Marked]
    distances: Doubles


@dataclass(frozen=True)
class Corpus:
    suite: Suite
    queries: list[Marked]
    records: Mapping[str, SlideRecord]
    open: Callable[[SlideRecord], Slide]
    mask: Callable[[SlideRecord], Mask]

    @property
    def labels(self) -> list[str]:
        return [query.label for query in self.queries]

    def patch(self, place: Marked) -> Patch:
        record = self.records[place.slide]
        return Patch.read(self.open(record), place.region, record.mpp)

    def scan(self, settings: Settings, queries: Sequence[Marked], clock: Stopwatch) -> list[Found]:
        """Run the product's own scan for each query, one query after another."""
        results = []
        for query in queries:
            scan, records = self._plan(query, settings)
            for block in scan.blocks:
                record = records[block.slide]
                scan.add(*scan.matcher.search([block], self.open(record), self.mask(record), clock))
            with clock.stage("mean-shift"):
                results.append(_found(scan, records, settings))
        return results

    def scan_together(self, settings: Settings) -> list[Found]:
        """Give what `scan` would for a texture, but filter each slide once for all the queries."""
        plans = [self._plan(query, settings) for query in self.queries]
        matcher = Matcher([self.patch(query) for query in self.queries], settings, min_survivors=0)
        by_slide: dict[str, list[Block]] = {}
        for number, (scan, records) in enumerate(plans):
            for block in scan.blocks:
                blocks = by_slide.setdefault(records[block.slide].id, [])
                blocks.append(block._replace(example=number))
        for name, blocks in by_slide.items():
            record = self.records[name]
            found = matcher.search(blocks, self.open(record), self.mask(record), Stopwatch())
            for block, windows in zip(blocks, found, strict=True):
                plans[block.example][0].add(windows)
        return [_found(scan, records, settings) for scan, records in plans]

    def _plan(self, query: Marked, settings: Settings) -> tuple[Scan, list[SlideRecord]]:
        records = [self.records[name] for name in self.suite.others(query.slide)]
        return Scan([self.patch(query)], records, settings), records


def _found(scan: Scan, records: list[SlideRecord], settings: Settings) -> Found:
    slides, boxes, distances = scan.ranking.objects().take(slice(settings.hits))
    places = zip(slides, boxes.tolist(), strict=True)
    return Found([Marked(records[slide].id, Region.of(*box)) for slide, box in places], distances)
