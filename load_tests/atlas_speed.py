"""Building an atlas of the paper's size against a plain NumPy loop, and one of 100,000 patches.

python -m load_tests.atlas_speed
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from cbir_ray.atlas.diffusion_map import embed
from cbir_ray.atlas.distances import positive
from cbir_ray.atlas.examples import Examples
from cbir_ray.atlas.references import build
from cbir_ray.atlas.report import held_out_report
from cbir_ray.atlas.signature import signature

PAPER_SIZE, LARGE_SIZE, KEEP = 2967, 100_000, 100


def paper_signatures(count):
    """Signatures of small patches whose colours drift: the pixels play no part in the timings."""
    random = np.random.default_rng(0)
    means = random.normal((190, 130, 180), (25, 30, 15), (count, 3))
    patches = (random.normal(mean, random.uniform(10, 40), (32, 32, 3)) for mean in means)
    return np.array([signature(patch.clip(0, 255).astype(np.uint8)) for patch in patches])


def plain_map(signatures):
    """A loop over pairs, with each patch's logarithms taken once, and a full decomposition."""
    values = positive(signatures).astype(np.float64)
    weights = np.tile(np.r_[np.full(192, 1 / 64), np.ones(10)], 5)
    weighted, logarithms = values * weights, np.log(values)
    distances = np.zeros((len(values), len(values)))
    for i in range(len(values)):
        for j in range(i):
            distances[i, j] = (weighted[i] - weighted[j]) @ (logarithms[i] - logarithms[j])
    epsilon = np.median(distances[np.tril_indices(len(values), -1)])
    kernel = np.exp(-(distances + distances.T) / epsilon)
    roots = np.sqrt(kernel.sum(axis=1))
    _, vectors = np.linalg.eigh(kernel / roots / roots[:, None])
    return vectors[:, -2:-5:-1] / roots[:, None]


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def large_build(dense):
    """Build from one type, which is the worst case, with the held-out report of five cases."""
    random = np.random.default_rng(0)
    if dense:
        signatures = random.random((LARGE_SIZE, 20), "f4") @ random.random((20, 1072), "f4")
        restaining = np.arange(1000), random.standard_normal((1000, 1072), "f4")
    else:
        signatures, restaining = paper_signatures(LARGE_SIZE), ()
    cases = np.arange(LARGE_SIZE) % 5
    examples = Examples(signatures, np.zeros(LARGE_SIZE, np.int64), cases, *restaining)
    _, building = timed(lambda: build(examples, KEEP))
    _, reporting = timed(lambda: held_out_report(examples, cases, ["type"], KEEP, "case"))
    return building, reporting, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main():
    signatures = paper_signatures(PAPER_SIZE)
    examples = Examples(signatures, np.zeros(PAPER_SIZE, np.int64), np.arange(PAPER_SIZE) % 4)
    places, plain = timed(lambda: plain_map(signatures))
    ours = np.median([timed(lambda: build(examples, KEEP))[1] for _ in range(3)])
    agreement = abs(np.corrcoef(places[:, 0], embed(signatures, "kullback-leibler")[1][:, 0])[0, 1])
    print(f"{PAPER_SIZE} patches: {ours:.2f} s against {plain:.1f} s for the loop over pairs")
    print(f"  {plain / ours:.0f} times faster (target 20); φ1 correlates at {agreement:.6f}")
    for dense in (False, True):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            building, reporting, peak = process.submit(large_build, dense).result()
        print(
            f"{LARGE_SIZE:,} {'dense' if dense else 'paper'} signatures: built in {building:.0f} s,"
            f" report in {reporting:.0f} s, peak {peak:.2f} GB (target under 4)"
        )


if __name__ == "__main__":
    main()
