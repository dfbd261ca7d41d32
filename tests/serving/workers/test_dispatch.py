from cbir_ray.backend.batch import Batch, Encoded, Order
from cbir_ray.index.files import IndexFiles
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.workers.dispatch import RayWorkers


class Fragile(RayWorkers):
    """Its workers die on any batch that holds the slide `bad`, and send files back otherwise."""

    def _finish(self, pieces, watch=None):
        for number, piece in enumerate(pieces):
            names = [order.id for order in piece.work.args[0].sources]
            files = {f"maps/{name}": name.encode() for name in names}
            yield number, None if "bad" in names else [(Encoded(names, []), files)]


def test_a_slide_that_kills_its_worker_fails_alone(tmp_path):
    names = ["a", "b", "bad", "c", "d"]
    orders = [Order(n, True, f"/{n}", "", "9-0", None, {}, "blood", None, None) for n in names]
    files = IndexFiles(tmp_path)
    workers = Fragile(None, Settings(library=tmp_path), files)
    outcomes = list(workers.encode([Batch(orders, "colour-texture")], lambda share, slide: None))
    assert sorted(name for outcome in outcomes for name in outcome.slides) == ["a", "b", "c", "d"]
    assert [(f.path, f.cause) for o in outcomes for f in o.failures] == [("/bad", "damaged")]
    assert files.path("maps/d").read_bytes() == b"d"
