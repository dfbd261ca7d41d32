"""Checking a query's examples, and having them and labelled places described."""

from collections.abc import Iterable, Sequence
from functools import partial

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.residency import Origin
from cbir_ray.catalog.records import Place, SessionRecord, Snapshot
from cbir_ray.errors import InvalidError, NotFoundError, UnavailableError
from cbir_ray.index.description import Description
from cbir_ray.models.search import Query
from cbir_ray.search.describe import describe_regions


def checked(snapshot: Snapshot, query: Query) -> tuple[Query, list[str | None]]:
    """Return the query with its regions on their slides, and the key of each example's slide."""
    examples, keys = [], []
    for example in query.all_examples:
        slide = snapshot.slide(example.slide) if example.slide else None
        region = slide and example.region and slide.part_of(example.region)
        examples.append(example.model_copy(update={"region": region}))
        keys.append(slide.key if slide else None)
    if not snapshot.slides:
        raise InvalidError("The library is empty: index some slides first.")
    if query.exclude == "case" and not any(keys):
        raise InvalidError("An image has no case, so its case cannot be excluded.")
    return query.model_copy(update={"region": examples[0].region, "examples": examples[1:]}), keys


def example_places(session: SessionRecord) -> list[Place]:
    pairs = zip(session.keys, session.query.all_examples, strict=True)
    return [Place(key, example.region) for key, example in pairs if key and example.region]


def check_size(side: float, smallest: float, where: str) -> None:
    if side < smallest / 2 - 0.5:
        raise InvalidError(
            f"The query is {side:.0f} pixels across, and the index of {where} needs at least "
            f"{smallest / 2:.0f}: draw a larger box, use the method hah, or index again with a "
            "lower --smallest."
        )


def describe_places(
    archive: Archive, snapshot: Snapshot, places: Iterable[Place]
) -> dict[Place, Description]:
    """Describe places with one call to each shard. Those on slides that are gone are left out."""
    wanted = list(places)
    found: dict[Place, Description] = {}
    here = [place for place in wanted if not place.peer and place.key in snapshot.by_key]
    if here:
        work = partial(describe_regions, regions=[(place.key, place.region) for place in here])
        slides = [snapshot.by_key[key] for key in {place.key for place in here}]
        if len(slides) == 1:
            results = [archive.shards.ask(snapshot, slides[0], work)]
        else:
            results = archive.shards.gather(snapshot, work, Origin.of_places(here)).results
        found = {
            Place(*where): description
            for result in results
            for where, description in result.items()
        }
    if archive.peers and (away := [place for place in wanted if place.peer]):
        found |= archive.peers.describe(away)
    return found


def describe_examples(
    archive: Archive, snapshot: Snapshot, places: Sequence[Place]
) -> list[Description]:
    present = [place for place in places if place.key in snapshot.by_key]
    found = describe_places(archive, snapshot, present)
    if any(place not in found for place in present):
        raise UnavailableError("A slide that holds one of the examples cannot be reached just now.")
    return [found[place] for place in present]


def nothing_left() -> NotFoundError:
    return NotFoundError(
        "The slide that this session's query was cut from has been removed or has changed, and "
        "no place is labelled right: start a new search."
    )
