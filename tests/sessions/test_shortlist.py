from collections import Counter
from dataclasses import replace

from cbir_ray import Region
from cbir_ray.backend.scope import Scope
from cbir_ray.models.search import Query
from cbir_ray.profiles import profile_named
from cbir_ray.sessions.dense import DenseSearch
from cbir_ray.sessions.searches import new_session
from tests.drawn import first, kind_of

TUBULES = (330, 330, 130, 130)


def appearance(library, region, **options):
    archive = library.backend.archive
    session = new_session(library.backend, Query(slide="k0", region=region, **options))
    trained = DenseSearch(session).train(archive, archive.snapshot(), [], Scope())
    return trained.target.query.appearance


def test_an_object_is_told_from_a_texture_unless_the_user_says_which(kidneys, drawings):
    glomerulus, tubules = first(drawings["k0"], "normal"), Region.of(*TUBULES)
    assert appearance(kidneys, glomerulus) < 0.5 < appearance(kidneys, tubules)
    assert appearance(kidneys, glomerulus, kind="texture") > 0.5
    assert appearance(kidneys, tubules, kind="object") < 0.5


def test_a_page_has_more_variety_than_the_scores_alone_would_give(kidneys, monkeypatch):
    def largest_share():
        hits = kidneys.query("k0", TUBULES).hits
        return max(Counter(hit.slide for hit in hits).values())

    tissue, varied = profile_named("tissue"), largest_share()
    monkeypatch.setattr(tissue, "tuning", replace(tissue.tuning, variety=0))
    assert varied < largest_share()


def test_the_least_sure_places_come_with_labels_and_are_not_on_the_page(kidneys, drawings):
    answer = kidneys.query("k0", first(drawings["k0"], "normal"))
    assert answer.uncertain == []
    labels = {hit.id: kind_of(drawings, hit) == "normal" for hit in answer.hits}
    answer = kidneys.feedback(answer.session, labels, top=2)
    assert len(answer.uncertain) == 8
    assert not {hit.id for hit in answer.uncertain} & {*labels, *(hit.id for hit in answer.hits)}
    assert (
        kidneys.label(answer.session, {answer.uncertain[0].id: False}).labels[-1].relevant is False
    )
