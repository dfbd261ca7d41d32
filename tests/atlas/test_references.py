import numpy as np
import pytest

from cbir_ray.atlas import kernel_ridge
from cbir_ray.atlas.examples import Examples
from cbir_ray.atlas.references import build

CENTRES = np.random.default_rng(0).normal(0, 3, (30, 24))


def examples(types, seed=1, slides=None):
    types = np.asarray(types)
    signatures = CENTRES[types] + np.random.default_rng(seed).normal(size=(len(types), 24))
    slides = np.arange(len(types)) % 4 if slides is None else slides
    return Examples(signatures.astype("f4"), types, slides, np.arange(0), np.empty((0, 24), "f4"))


def test_thirty_types_are_decimated_and_told_apart():
    known, new = examples(np.arange(900) // 30), examples(np.arange(300) % 30, seed=2)
    references, kept = build(known, keep=8)
    predictions = references.predict(new.signatures)
    assert np.bincount(known.types[kept]).tolist() == [8] * 30
    assert (predictions.types == new.types).all()
    assert (references.types[predictions.neighbours[:, 0]] == new.types).all()
    assert (predictions.strangeness < 1).all()


@pytest.mark.parametrize("own_slide", [False, True])
def test_a_type_that_the_atlas_lacks_is_unlike_any(own_slide):
    types = np.arange(90) // 30
    references, _ = build(examples(types, slides=types if own_slide else None), keep=10)
    assert (references.predict(examples(range(3, 30)).signatures).strangeness > 1).all()


def test_a_reference_is_its_own_nearest_and_lands_on_its_own_place():
    references, _ = build(examples(np.arange(60) // 20), keep=10)
    predictions = references.predict(references.signatures)
    assert predictions.neighbours[:, 0].tolist() == list(range(30))
    np.testing.assert_allclose(predictions.places, references.places, atol=1e-2)


def test_a_change_that_restaining_makes_is_discounted():
    def signatures(kind, stain):
        noise = np.random.default_rng(kind).normal(0, 0.1, (20, 2))
        return (noise + np.array([kind, stain])).astype("f4")

    # In the atlas, the stain tells the two types apart just as well as their tissue does.
    known, types = np.vstack([signatures(0, 0), signatures(1, 1)]), np.arange(40) // 20
    shifts = np.array([[0, 3], [0, -3]], "f4")
    references, _ = build(Examples(known, types, types, np.arange(2), shifts), keep=20)
    assert (references.predict(signatures(0, 2)).types == 0).all()


def test_a_rare_type_keeps_its_vote_in_a_large_atlas(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "LANDMARKS", 40)
    references, _ = build(examples([0] * 300 + [1] * 2), keep=300)
    assert len(references.classifier.support) <= 40
    assert references.predict(examples([0, 1], seed=2).signatures).types.tolist() == [0, 1]


def test_one_patch_is_an_atlas():
    references, _ = build(examples([0]), keep=100)
    predictions = references.predict(examples([0, 1]).signatures)
    assert all(np.isfinite(part).all() for part in predictions)
