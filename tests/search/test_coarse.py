import numpy as np
import pytest

from cbir_ray.backend.archive import Archive, Gathered
from cbir_ray.backend.caps import Caps
from cbir_ray.backend.scope import Scope
from cbir_ray.backend.shard import Shard
from cbir_ray.encoders.geometry import DIMENSIONS
from cbir_ray.index.lists import InvertedLists
from cbir_ray.search import candidates
from cbir_ray.search.candidates import find_candidates
from cbir_ray.search.probe import Probe, Size
from tests.drawn import first, kind_of


class Split:
    def __init__(self, archive, groups):
        self.shards = [Shard(archive.files, 2**20) for _ in groups]
        for shard, ids in zip(self.shards, groups, strict=True):
            shard.sync(archive.snapshot(), ids)

    def gather(self, snapshot, work, origin):
        return Gathered([work(shard) for shard in self.shards], [])


@pytest.mark.parametrize(
    "scope", [Scope(), Scope(caps=Caps(per_slide=1)), Scope(caps=Caps(per_case=2))]
)
@pytest.mark.parametrize(("seed", "scanned"), [(0, 2500), (1, 2500), (2, 20), (3, 1)])
def test_the_shortlist_is_the_same_however_slides_are_sharded(
    kidneys, scope, seed, scanned, monkeypatch
):
    monkeypatch.setattr(candidates, "_WINDOWS_PER_PLACE", scanned)
    whole = kidneys.backend.archive
    snapshot = whole.snapshot()
    vector = np.random.default_rng(seed).standard_normal(DIMENSIONS, np.float32) / 12
    probe = Probe("tissue", snapshot.spaces["tissue"], vector, Size(150, 120, 1, 1.9), places=40)

    def shortlist(groups):
        archive = Archive(**vars(whole) | {"shards": Split(whole, groups)})
        (found,) = find_candidates(archive, snapshot, [probe], scope)
        return found.keys, found.boxes.tolist()

    one = shortlist([["k0", "k1", "k2", "k3"]])
    assert len(one[0]) >= 12
    assert shortlist([["k0", "k2"], ["k1", "k3"], []]) == one
    assert shortlist([["k0"], ["k1"], ["k2"], ["k3"]]) == one


def test_a_large_library_has_only_its_best_lists_scanned(kidneys, drawings, monkeypatch):
    monkeypatch.setattr(candidates, "_WINDOWS_PER_PLACE", 10)
    shares, best = [], InvertedLists.best
    monkeypatch.setattr(InvertedLists, "best", lambda *on: shares.append(on[3]) or best(*on))
    hits = kidneys.query("k0", first(drawings["k0"], "normal")).hits
    assert max(shares) < 0.5
    assert len(hits) == 20
    assert [kind_of(drawings, hit) for hit in hits[:10]] == ["normal"] * 10
