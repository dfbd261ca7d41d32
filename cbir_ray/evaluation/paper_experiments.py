"""The retrieval paper's experiments, one report section each."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cbir_ray.arrays import Doubles
from cbir_ray.evaluation import curves, feedback_trial, plots
from cbir_ray.evaluation.corpus import Corpus, Found
from cbir_ray.evaluation.judge import Judge
from cbir_ray.evaluation.report import Section, Table
from cbir_ray.evaluation.suite import Marked
from cbir_ray.paper import cooc, gabor, hah
from cbir_ray.paper.matcher import Stopwatch
from cbir_ray.paper.patch import Patch
from cbir_ray.paper.settings import Settings
from cbir_ray.profiles import profile_named

DEPTH = 300
"""How many hits a precision-recall curve follows."""

_RINGS = (2, 3, 5, 10, 15)
_OVERLAPS = (0.5, 0.75, 0.9)
_STAGES = ("ROI", "reading", "coarse", "fine", "mean-shift")
_SCORES = ("Area under the curve", "Precision at 10")


def features(
    corpus: Corpus, dense: Sequence[list[Marked]], encode: Callable[[Patch], object]
) -> Section:
    """Figure 7. `dense` holds the default method's hits, and `encode` is its work on one patch."""
    settings = replace(_defaults(corpus), hits=DEPTH)
    scans = {
        "HAH": corpus.scan(settings, corpus.queries, Stopwatch()),
        "Gabor": corpus.scan_together(replace(settings, method="gabor")),
        "COOC": corpus.scan_together(replace(settings, method="cooc")),
    }
    hits = {"Dense": dense} | {name: [each.hits for each in found] for name, found in scans.items()}
    describers: dict[str, Callable[[Patch], object]] = {
        "Dense": encode,
        "HAH": lambda patch: hah.describe(patch.pixels, settings.rings),
        "Gabor": lambda patch: gabor.describe(patch.pixels, patch.boxes),
        "COOC": lambda patch: cooc.describe(patch.pixels, patch.boxes),
    }
    patches = [Patch.of_image(corpus.patch(query).inside, None) for query in corpus.queries]
    times = {name: _milliseconds(describe, patches) for name, describe in describers.items()}
    drawn = {name: _curve(corpus, lists) for name, lists in hits.items()}
    scores = {name: _scores(corpus, lists) for name, lists in hits.items()}
    rows = [[name, *curves.class_mean(corpus.labels, scores[name]), times[name]] for name in hits]
    by_class = [
        [label, *(each[np.array(corpus.labels) == label, 0].mean() for each in scores.values())]
        for label in dict.fromkeys(corpus.labels)
    ]
    return Section(
        "Features compared",
        f"Each curve follows the first {DEPTH} hits, before any feedback; what they miss counts as"
        " precision 0 in its area. Dense is cbir-ray's default method, and the others slide"
        f" windows at {settings.overlap:.0%} overlap, HAH with {settings.rings} rings. A patch is"
        " a query's own pixels, described alone; the default method does that in four turns, as for"
        " an upload.",
        [
            Table(("Method", *_SCORES, "ms per patch"), rows),
            Table(("Area, by class", *hits), by_class),
        ],
        plots.draw(
            plots.lines(curves.STEPS, drawn, "Recall", "Precision"),
            plots.bars(times, "Milliseconds per patch"),
        ),
    )


def rings_and_overlap(corpus: Corpus) -> tuple[Section, Section]:
    """The effect of HAH's two settings, and figure 12: the time of each stage."""
    default = _defaults(corpus)
    by_rings = [replace(default, rings=rings) for rings in _RINGS]
    by_overlap = [replace(default, overlap=overlap) for overlap in _OVERLAPS]
    scores, spent = {}, {}
    for settings in dict.fromkeys(by_rings + by_overlap):
        clock = Stopwatch()
        hits = [found.hits for found in corpus.scan(settings, corpus.queries, clock)]
        scores[settings] = curves.class_mean(corpus.labels, _scores(corpus, hits))
        spent[settings] = [1e3 * clock.seconds[stage] / len(hits) for stage in _STAGES]
    names = {each: f"{each.rings} rings, {each.overlap:.0%}" for each in scores}

    def panel(tried: list[Settings], values: Sequence[float], name: str) -> plots.Panel:
        series = np.transpose([scores[settings] for settings in tried])
        return plots.lines(values, dict(zip(_SCORES, series, strict=True)), name, "")

    rows = [[names[each], *(f"{ms:.0f}" for ms in (*t, sum(t)))] for each, t in spent.items()]
    stages = dict(zip(_STAGES, zip(*spent.values(), strict=True), strict=True))
    return Section(
        "Rings and overlap",
        f"HAH with one setting changed at a time, over the first {default.hits} hits.",
        [Table(("Settings", *_SCORES), [[names[each], *scores[each]] for each in scores])],
        plots.draw(panel(by_rings, _RINGS, "Rings"), panel(by_overlap, _OVERLAPS, "Overlap")),
    ), Section(
        "The time of each stage",
        "Milliseconds of one core for one HAH query, with the tile cache as earlier queries left"
        " it. The masks were made during indexing, so ROI is only the time to look them up.",
        [Table(("Settings", *_STAGES, "all"), rows)],
        plots.draw(plots.stacks(list(names.values()), stages, "Milliseconds per query")),
    )


def feedback(corpus: Corpus) -> list[Section]:
    """Figures 10 and 11: what the paper's feedback makes of HAH's first 100 hits."""
    settings = _defaults(corpus)
    results = corpus.scan(settings, corpus.queries, Stopwatch())
    tried = [
        (query.label, trial)
        for query, found in zip(corpus.queries, results, strict=True)
        if (trial := _trial(corpus, query, found, settings.rings))
    ]
    used = (
        f"{len(tried)} of {len(results)} queries had the {feedback_trial.FEWEST} right and"
        f" {feedback_trial.FEWEST} wrong hits that this needs."
    )
    if not tried:
        return [Section("The paper's feedback", used)]
    labels, trials = zip(*tried, strict=True)
    roc, areas, recall, unlabelled = (
        curves.class_mean(labels, column) for column in zip(*trials, strict=True)
    )
    by_class = [
        [name, *np.mean([trial.roc_areas for label, trial in tried if label == name], axis=0)]
        for name in dict.fromkeys(labels)
    ]
    rocs = {"Before feedback": roc[0], "After, cross-validated": roc[1]}
    recall_areas = np.asarray(np.trapezoid(recall, curves.STEPS))
    counts = [f"After {count} labels" for count in feedback_trial.LABELS]
    recalls = dict(zip(("Before feedback", *counts), recall, strict=True))
    columns = ("", "Recall area before", "after", "Unlabelled hits' ROC area before", "after")
    rows = [
        [name, recall_areas[0], after, *others]
        for name, after, others in zip(counts, recall_areas[1:], unlabelled, strict=True)
    ]
    return [
        Section(
            "The paper's feedback under ten-fold cross-validation",
            "Each of HAH's first 100 hits is scored by a model that was trained on the other nine"
            f" tenths of them. Before feedback, its score is its distance from the query. {used}",
            [Table(("ROC area", "before", "after"), [["All classes", *areas], *by_class])],
            plots.draw(
                plots.lines(curves.STEPS, rocs, "False-positive rate", "True-positive rate")
            ),
        ),
        Section(
            "Recall after 20, 50 and 90 labels",
            "The labelled hits are drawn at random, ten times over. As in the paper, the curves"
            " rank all of the first 100 hits again, so they also reward remembering the labels."
            " The last two columns leave the labelled hits out, and show what was learned.",
            [Table(columns, rows)],
            plots.draw(plots.lines(curves.STEPS * 100, recalls, "Hits seen (%)", "Recall")),
        ),
    ]


def _defaults(corpus: Corpus) -> Settings:
    return Settings(rings=profile_named(corpus.suite.profile).tuning.paper_rings)


def _trial(
    corpus: Corpus, query: Marked, found: Found, rings: int
) -> feedback_trial.FeedbackTrial | None:
    histograms = np.array([hah.describe(corpus.patch(hit).inside, rings) for hit in found.hits])
    right = Judge(corpus.suite, query)(found.hits).right
    return feedback_trial.trial(histograms, found.distances, right)


def _curve(corpus: Corpus, lists: Sequence[list[Marked]]) -> Doubles:
    judges = [Judge(corpus.suite, query) for query in corpus.queries]
    drawn = [
        curves.precision_by_recall(judge(hits).new, judge.relevant)
        for judge, hits in zip(judges, lists, strict=True)
    ]
    return curves.class_mean(corpus.labels, drawn)


def _scores(corpus: Corpus, lists: Sequence[list[Marked]]) -> Doubles:
    rows = []
    for query, hits in zip(corpus.queries, lists, strict=True):
        judge = Judge(corpus.suite, query)
        area = curves.average_precision(judge(hits).new, judge.relevant)
        rows.append((area, Judge(corpus.suite, query).precision_at_10(hits[:10])[1]))
    return np.array(rows)


def _milliseconds(describe: Callable[[Patch], object], patches: list[Patch]) -> float:
    """The median time, each patch's from its second run: the first also cuts its rings."""
    seconds = []
    for patch in patches:
        describe(patch)
        started = time.process_time()
        describe(patch)
        seconds.append(time.process_time() - started)
    return float(np.median(seconds)) * 1e3
