"""A whole evaluation: index a suite in a scratch library, and run every experiment on it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from threadpoolctl import threadpool_limits

from cbir_ray.errors import InvalidError
from cbir_ray.evaluation import learners, paper_experiments
from cbir_ray.evaluation.corpus import Corpus
from cbir_ray.evaluation.report import Report, Section
from cbir_ray.evaluation.suite import Marked, Suite
from cbir_ray.library import Library
from cbir_ray.paper.patch import Patch
from cbir_ray.search.describe import describe_image


def evaluate(
    root: Path,
    *,
    per_class: int = 5,
    encoder: str | None = None,
    smallest: float | None = None,
    announce: Callable[[str], None] = lambda step: None,
) -> Report:
    """Evaluate the suite in a folder with the first `per_class` queries of each class."""
    suite = Suite.read(root)
    queries = suite.sample(per_class)
    with tempfile.TemporaryDirectory() as folder, Library(folder) as library:
        announce("Indexing")
        manifest = root.absolute() / "slides.csv"
        indexed = library.index(manifest, profile=suite.profile, encoder=encoder, smallest=smallest)
        for failure in indexed.failures:
            raise InvalidError(f"{failure.path} cannot be indexed: {failure.message}")
        # The matrices are small, and BLAS's idle threads would be counted in the times.
        with threadpool_limits(1):
            sections = _sections(library, suite, queries, announce)
        used = library.backend.archive.snapshot().encoder
    summary = (
        f"{len(suite.cases)} images with the {suite.profile} profile and the encoder {used}."
        f" {len(queries)} queries of {len({query.label for query in queries})} classes, each with"
        f" its own {'case' if suite.has_cases else 'image'} left out. Every figure is a mean"
        " within each class and then over the classes."
    )
    return Report(f"Retrieval on {root.resolve().name}", summary, sections)


def _sections(
    library: Library, suite: Suite, queries: list[Marked], announce: Callable[[str], None]
) -> list[Section]:
    archive = library.backend.archive
    snapshot = archive.snapshot()
    shard = archive.shards.ask(snapshot, snapshot.slide(queries[0].slide), lambda shard: shard)
    queries = [q._replace(region=snapshot.slide(q.slide).part_of(q.region)) for q in queries]
    corpus = Corpus(suite, queries, snapshot.slides, shard.slide, shard.mask)

    def encode(patch: Patch) -> object:
        return describe_image(shard.encoder, suite.profile, None, patch.pixels, None)

    announce("Comparing features")
    dense = [
        library.query(**learners.request(suite, query, top=paper_experiments.DEPTH)).hits
        for query in queries
    ]
    sections = [paper_experiments.features(corpus, list(map(learners.marked, dense)), encode)]
    announce("Varying rings and overlap")
    sections += paper_experiments.rings_and_overlap(corpus)
    announce("Testing the paper's feedback")
    sections += paper_experiments.feedback(corpus)
    announce("Comparing learners")
    sections.append(learners.pages(library, corpus))
    if suite.countable:
        announce("Finding all")
        sections.append(learners.counting(library, corpus))
    return sections
