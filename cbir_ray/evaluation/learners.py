"""Our feedback beside its baselines, and counting with its model."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.svm import SVC

from cbir_ray.arrays import Bools, Doubles, Floats
from cbir_ray.errors import InvalidError, UnavailableError
from cbir_ray.evaluation import curves, plots, tiles
from cbir_ray.evaluation.corpus import Corpus
from cbir_ray.evaluation.judge import Judge
from cbir_ray.evaluation.report import Section, Table
from cbir_ray.evaluation.suite import Marked, Suite
from cbir_ray.index.space import weighted
from cbir_ray.index.tuning import Tuning
from cbir_ray.library import Library
from cbir_ray.models.hits import Hit
from cbir_ray.models.search import Answer, Query
from cbir_ray.search.expand import Expanded
from cbir_ray.sessions.dense import DenseSearch
from cbir_ray.sessions.model import Learner, Linear, Model
from cbir_ray.sessions.searches import new_session

_PAGE = 20
_COUNTING_LABELS = 60


def rocchio(
    query: Expanded, vectors: Floats, relevant: Bools, random: Floats, tuning: Tuning
) -> Model:
    """Move the query towards the right places and away from the wrong, by the textbook weights."""
    moved = query.vector.copy()
    for weight, chosen in ((0.75, vectors[relevant]), (-0.15, vectors[~relevant])):
        moved += weight * chosen.sum(axis=0) / max(len(chosen), 1)
    return Linear(weighted(moved, query.appearance))


@dataclass(frozen=True)
class _Machine(Linear):
    machine: Any
    scale: Floats

    def scores(self, vectors: Floats) -> Doubles:
        if not len(vectors):
            return np.zeros(0)
        return np.asarray(self.machine.decision_function(vectors * self.scale))


def svm(query: Expanded, vectors: Floats, relevant: Bools, random: Floats, tuning: Tuning) -> Model:
    """An RBF SVM, with the examples among the right places. Until one is wrong, it is Rocchio."""
    if relevant.all():
        return rocchio(query, vectors, relevant, random, tuning)
    known = np.vstack([query.examples, vectors])
    right = np.append(np.ones(len(query.examples), bool), relevant)
    scale = np.sqrt(weighted(np.ones_like(query.vector), query.appearance))
    machine = SVC(C=10, class_weight="balanced").fit(known * scale, right)
    # The coarse stage needs a direction: the support vectors' weighted sum is the machine's own.
    direction = (machine.dual_coef_[0] @ known[machine.support_]).astype(np.float32)
    direction *= np.linalg.norm(query.vector) / (np.linalg.norm(direction) or 1)
    return _Machine(weighted(direction + query.vector, query.appearance), machine, scale)


def request(suite: Suite, query: Marked, **options: Any) -> dict[str, Any]:
    exclude = "case" if suite.has_cases else "slide"
    return {"slide": query.slide, "region": query.region, "exclude": exclude, **options}


def marked(hits: Sequence[Hit]) -> list[Marked]:
    return [Marked(hit.slide, hit.region) for hit in hits]


def pages(library: Library, corpus: Corpus) -> Section:
    """Precision as a simulated reviewer marks page after page."""

    def starting(**options: str) -> Callable[[Marked], Answer]:
        return lambda query: library.query(**request(corpus.suite, query, **options))

    def learning_by(learner: Learner) -> Callable[[Marked], Answer]:
        def start(query: Marked) -> Answer:
            session = new_session(library.backend, Query(**request(corpus.suite, query)))
            library.backend.sessions.open(session, DenseSearch(session, learner))
            return library.feedback(session.id)

        return start

    starts = {
        "Dense, our AdaBoost": starting(),
        "Dense, Rocchio": learning_by(rocchio),
        "Dense, RBF SVM": learning_by(svm),
        "Dense, the paper's AdaBoost": starting(feedback="paper"),
        "HAH, our AdaBoost": starting(method="hah"),
        "HAH, the paper's AdaBoost": starting(method="hah", feedback="paper"),
    }
    precisions = {
        name: curves.class_mean(
            corpus.labels, [review(library, corpus.suite, q, start(q), 2) for q in corpus.queries]
        )
        for name, start in starts.items()
    }
    baseline = "ResNet-50 is the plain baseline: the mean of its third stage over each tile."
    try:
        from cbir_ray.evaluation.resnet import ResNet50

        precisions["ResNet-50 tiles, RBF SVM"] = tiles.precisions(corpus, ResNet50(), _PAGE, 2)
    except ImportError:
        baseline = "With the `export` extra installed, ResNet-50 is scored too, as a baseline."
    except UnavailableError as error:
        baseline = f"ResNet-50 was left out. {error}"
    return Section(
        "Learning from labels",
        f"A simulated reviewer marks every hit on a page of {_PAGE} from the truth table, twice."
        " The figures are precision at 10, and a place that was already shown earns nothing"
        " again. The first three learners have the same features, first page and search for new"
        f" candidates. The next three only rank their first search's hits again. {baseline}",
        [
            Table(
                ("Method and learner", "First page", "After 20 labels", "After 40"),
                [[name, *values] for name, values in precisions.items()],
            )
        ],
        plots.draw(plots.lines([0, _PAGE, 2 * _PAGE], precisions, "Labels", "Precision at 10")),
    )


def counting(library: Library, corpus: Corpus) -> Section:
    """Find-all against the truth table, for suites of countable objects."""
    suite, rows = corpus.suite, []
    for query in corpus.queries:
        answer = library.query(**request(suite, query))
        review(library, suite, query, answer, _COUNTING_LABELS // _PAGE)
        try:
            counts = library.find_all(answer.session, within={"slide": suite.others(query.slide)})
        except InvalidError:
            rows.append([np.nan] * 5)
            continue
        judge, true = Judge(suite, query), Counter(box.slide for box in suite.wanted(query))
        found = judge(marked([hit for slide in counts.slides for hit in slide.matches])).new.sum()
        rows.append(
            [
                found / judge.relevant,
                found / max(counts.total, 1),
                2 * found / (judge.relevant + counts.total),
                fmean(abs(slide.count - true[slide.slide]) for slide in counts.slides),
                abs(counts.total - judge.relevant) / judge.relevant,
            ]
        )
    by_class = [
        [name, *curves.class_mean([name] * len(own), own)]
        for name in dict.fromkeys(corpus.labels)
        if (own := [row for row, label in zip(rows, corpus.labels, strict=True) if label == name])
    ]
    columns = ("", "Recall", "Precision", "F1", "Count error per slide", "Error of the total")
    return Section(
        "Finding all",
        f"After {_COUNTING_LABELS} labels, the session's model marks every match on the slides"
        " that it searched. The count error is the mean number of objects by which a slide's count"
        " is off, and the error of the total is a share of the true total. Of"
        f" {len(rows)} sessions, {sum(np.isnan(row[0]) for row in rows)} could not set a threshold"
        " and are left out.",
        [Table(columns, [["All classes", *curves.class_mean(corpus.labels, rows)], *by_class])],
    )


def review(library: Library, suite: Suite, query: Marked, answer: Answer, rounds: int) -> Doubles:
    """Label so many pages, and return the precision of each and of the one that follows."""
    judge, precisions = Judge(suite, query), []
    for left in range(rounds, -1, -1):
        right, precision = judge.precision_at_10(marked(answer.hits))
        precisions.append(precision)
        if left:
            labels = {hit.id: bool(mark) for hit, mark in zip(answer.hits, right, strict=True)}
            answer = library.feedback(answer.session, labels, top=_PAGE)
    return np.array(precisions)
