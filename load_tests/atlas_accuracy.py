"""Atlases built from one case of the colon suite and tried on the other.

python -m load_tests.atlas_accuracy SUITE_DIR
"""

import sys
from pathlib import Path

import numpy as np

from cbir_ray.atlas.dense_signature import dense_signature
from cbir_ray.atlas.examples import Examples
from cbir_ray.atlas.references import References, build
from cbir_ray.atlas.signature import signature
from cbir_ray.encoders.disturbances import recoloured
from cbir_ray.encoders.registry import DEFAULT, choose
from cbir_ray.slides import decode_image
from cbir_ray.tables import read_table

PATCH = 224
PAIR = ("healthy", "adenocarcinoma")
RANDOM_FIFTHS = 20


def read_suite(folder):
    slides = {row["slide"]: row for row in read_table(folder / "slides.csv", ["path"])}
    for number, row in enumerate(read_table(folder / "truth.csv", ["slide"])):
        slide = slides[row["slide"]]
        field = decode_image((folder / slide["path"]).read_bytes())
        for y in range(0, field.shape[0], PATCH):
            for x in range(0, field.shape[1], PATCH):
                yield field[y : y + PATCH, x : x + PATCH], row["label"], slide["case"], number


def describe(patches, types, slides):
    encoder = choose(DEFAULT).encoder()
    dense = np.array([dense_signature(patch, encoder) for patch in patches])
    stained = [
        dense_signature(recoloured(p[:, ::-1], np.random.default_rng(n)), encoder)
        for n, p in enumerate(patches)
    ]
    return {
        "dense": Examples(
            dense,
            types,
            slides,
            np.arange(len(types)),
            stained - dense,
            encoder.spec.novelty_values,
        ),
        "paper": Examples(np.array([signature(patch) for patch in patches]), types, slides),
    }


def scores(known, tried):
    """Accuracy with every patch, with a decimated fifth, and with random fifths on average."""

    def accuracy(references):
        return (references.predict(tried.signatures).types == tried.types).mean()

    members = [np.flatnonzero(known.types == number) for number in np.unique(known.types)]
    fifth = len(members[0]) // 5
    whole, _ = build(known, keep=len(known.types))
    chances = []
    for seed in range(RANDOM_FIFTHS):
        random = np.random.default_rng(seed)
        picks = np.concatenate([random.choice(each, fifth, replace=False) for each in members])
        # These keep the metric that all the labels taught, just as the decimated fifth does.
        parts = known.signatures[picks], known.types[picks], whole.metric, whole.threshold
        chances.append(accuracy(References.fit(*parts)))
    unlike = (whole.predict(tried.signatures).strangeness > 1).mean()
    return accuracy(whole), accuracy(build(known, fifth)[0]), np.mean(chances), unlike


def main(folder):
    patches, labels, cases, slides = map(np.array, zip(*read_suite(folder), strict=True))
    types = np.unique(labels, return_inverse=True)[1]
    print("Targets for two types: 0.95; a fifth loses at most 0.02 and beats a random fifth.")
    print("signature  types  built from    all  fifth  random fifth  called unlike")
    for name, examples in describe(patches, types, slides).items():
        for count, wanted in ((2, np.isin(labels, PAIR)), (5, labels != "")):
            rows = {
                case: scores(*(examples.only(wanted & m) for m in (cases == case, cases != case)))
                for case in np.unique(cases)
            }
            rows["mean"] = np.mean(list(rows.values()), axis=0)
            for case, (whole, fifth, chance, unlike) in rows.items():
                figures = f"{whole:6.3f} {fifth:6.3f} {chance:13.3f} {unlike:14.3f}"
                print(f"{name:9}  {count:5}  {case:10} {figures}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
