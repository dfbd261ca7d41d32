from functools import partial

import faiss
import numpy as np
import pytest

from cbir_ray.encoders.geometry import DIMENSIONS
from cbir_ray.index.codes import BITS, PARTS, Codes
from cbir_ray.index.ladder import rungs, step_number
from cbir_ray.index.lists import InvertedLists
from cbir_ray.index.reader import IndexReader


@pytest.fixture
def stored(kidneys):
    archive = kidneys.backend.archive
    reader, slides = IndexReader(archive.files), list(archive.snapshot().slides.values())
    return reader, slides, reader.codebook(slides[0].space)


def decoded(codebook, codes):
    """The vectors that FAISS says some codes stand for."""
    quantiser = faiss.ProductQuantizer(DIMENSIONS, PARTS, BITS)
    faiss.copy_array_to_vector(codebook.centroids, quantiser.centroids)
    shape, appearance = np.divmod(codes.lists, len(codebook.appearances))
    centres = np.hstack([codebook.shapes[shape], codebook.appearances[appearance]])
    return centres + quantiser.decode(np.array(codes.codes))


@pytest.mark.parametrize("seed", range(4))
def test_a_scan_agrees_with_scoring_every_decoded_window(stored, seed):
    reader, slides, codebook = stored
    reads = [partial(Codes.read, reader.files.path(slide.codes)) for slide in slides]
    lists, random = InvertedLists(codebook, reads), np.random.default_rng(seed)
    probe = random.standard_normal(DIMENSIONS, np.float32)
    wanted = random.random(lists.present.shape) < 0.5
    plain = []
    for number, codes in enumerate(read() for read in reads):
        steps = step_number(*codes.rungs.T[:2]).repeat(codes.rungs[:, 2])
        windows = zip(decoded(codebook, codes) @ probe, steps, codes.corners.tolist(), strict=True)
        plain += [(score, number, step, at) for score, step, at in windows if wanted[number, step]]
    plain = sorted(plain, reverse=True)[:30]

    positions, steps, scores = lists.best(probe, wanted, 1, 30)
    np.testing.assert_allclose(scores, [window[0] for window in plain], atol=1e-4)
    found = zip(lists.slides[positions], steps, lists.corners[positions].tolist(), strict=True)
    assert sorted(found) == sorted(window[1:] for window in plain)


def test_codes_are_close_to_their_windows_and_the_codebook_holds_no_window(stored, kidneys):
    reader, slides, codebook = stored
    how = kidneys.backend.archive.snapshot().recipe("tissue")
    for slide in slides:
        ladder = rungs(reader.maps(slide.maps))
        vectors = np.vstack([reader.rung_vectors(how, slide, rung) for rung in ladder])
        near = decoded(codebook, Codes.read(reader.files.path(slide.codes)))
        assert np.square(vectors - near).sum() < 0.2 * np.square(vectors).sum()
        # Cloud nodes get the codebook.
        assert (codebook.random @ vectors.T).max() < 1.9
