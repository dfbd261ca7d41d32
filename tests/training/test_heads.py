import numpy as np
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

from cbir_ray.encoders.histology import HEADS, HEADS_FILE
from cbir_ray.slides import Source
from cbir_ray.training.heads import fit_heads
from cbir_ray.training.views import Viewer


def test_training_gives_heads_like_those_shipped_that_restaining_hardly_moves(drawn_slides):
    viewer = Viewer(places=24)
    views = viewer.views_of((0, Source(drawn_slides[0].with_name("k0.png"), "k0", mpp=1)))
    with threadpool_limits(1):
        heads, shipped = fit_heads(views, viewer.channels), load_file(HEADS_FILE)
    assert {name: a.shape for name, a in heads.items()} == {n: a.shape for n, a in shipped.items()}
    matrix = np.vstack([heads[f"tissue.{layer}"] for layer in HEADS["tissue"]])[:, :8]
    clean, moves = views["clean"], views["restained"] - views["clean"]
    with_head = (moves @ matrix).std() / (clean @ matrix).std(axis=0).mean()
    assert with_head < moves.std(axis=0).mean() / clean.std(axis=0).mean() / 2
