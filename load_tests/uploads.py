"""How often an altered crop finds its own source, and whether `surprise` spots a stranger.

    python -m load_tests.uploads SUITE_DIR LIBRARY [--strangers OTHER_SUITE_DIR]

LIBRARY is indexed from the suite if need be. No upload states its scale.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from cbir_ray import Library
from cbir_ray.evaluation.suite import Suite
from cbir_ray.search.places import same_place
from cbir_ray.slides import decode_image, encode_image, find_sources, open_slide


def turned(pixels, random):
    return np.rot90(pixels, random.integers(1, 4))


def mirrored(pixels, random):
    return np.flip(pixels, random.integers(2))


def compressed(pixels, random):
    _, data = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 60])
    return decode_image(data.tobytes())


def restained(pixels, random):
    """Up to a fifth more or less haematoxylin, and likewise eosin."""
    stains = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
    amounts = -np.log((pixels + 1.0) / 256) @ np.linalg.inv(stains)
    amounts[..., :2] *= random.uniform(0.8, 1.2, 2)
    return (256 * np.exp(-amounts @ stains) - 1).clip(0, 255).astype(np.uint8)


def resized(pixels, random):
    # Half of a small crop would be under the stated least size of a query.
    factor = max(2 ** random.uniform(-1, 1), 25 / np.sqrt(pixels.size / 3))
    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=how)


def crops(suite, count):
    paths = {source.id: source.path for source in find_sources([suite.root / "slides.csv"])[0]}
    for at in np.random.default_rng(0).permutation(len(suite.queries))[:count]:
        query = suite.queries[at]
        with open_slide(paths[query.slide]) as slide:
            yield query, slide.read(query.region)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--strangers", type=Path)
    parser.add_argument("--crops", type=int, default=40)
    args = parser.parse_args()
    suite, random = Suite.read(args.suite), np.random.default_rng(0)
    with Library(args.library) as library:
        library.index(suite.root / "slides.csv", profile=suite.profile)

        def ask(pixels, **options):
            image = encode_image(np.ascontiguousarray(pixels), "png")
            return library.query(image=image, top=5, **options).hits

        own = list(crops(suite, args.crops))
        for change in (turned, mirrored, compressed, restained, resized):
            found = [
                any(
                    hit.slide == query.slide
                    and same_place(np.array(hit.region.box), np.array(query.region.box))
                    for hit in ask(change(pixels, random))
                )
                for query, pixels in own
            ]
            print(f"{change.__name__:10} source in the top 5: {np.mean(found):.2f} (target 0.95)")
        if args.strangers:
            familiar = [ask(p, within={"slide": suite.others(q.slide)})[0].surprise for q, p in own]
            strange = [ask(p)[0].surprise for _, p in crops(Suite.read(args.strangers), args.crops)]
            for name, values in (("own kind, other cases", familiar), ("strangers", strange)):
                print(f"surprise of {name}: {np.percentile(values, [10, 50, 90]).round(1)}")
            print(f"told apart (AUC): {np.greater.outer(familiar, strange).mean():.2f}")


if __name__ == "__main__":
    main()
