"""Cross-validating an atlas, with whole cases or slides held out."""

from collections.abc import Sequence

import numpy as np

from cbir_ray.arrays import Ints
from cbir_ray.atlas.examples import Examples
from cbir_ray.atlas.references import build
from cbir_ray.models.atlases import AtlasReport, HeldOut

FOLDS = 5


def held_out_report(
    examples: Examples, groups: Ints, types: Sequence[str], keep: int, held_out: HeldOut
) -> AtlasReport | None:
    """Build an atlas without each fold of `groups` in turn, and try it on that fold.

    Return None if no type occurs in two groups, so that nothing can be tried.
    """
    folds = _folds(groups, examples.types)
    confusion, unlike = np.zeros((len(types), len(types)), np.int64), 0
    for fold in np.unique(folds):
        tried = (folds == fold) & np.isin(examples.types, examples.types[folds != fold])
        if tried.any():
            references, _ = build(examples.only(folds != fold), keep)
            predictions = references.predict(examples.signatures[tried])
            np.add.at(confusion, (examples.types[tried], predictions.types), 1)
            unlike += int((predictions.strangeness > 1).sum())
    totals = confusion.sum(axis=1)
    if not totals.any():
        return None
    return AtlasReport(
        held_out=held_out,
        folds=len(np.unique(folds)),
        patches=int(totals.sum()),
        accuracy=confusion.trace() / totals.sum(),
        balanced_accuracy=(confusion.diagonal()[totals > 0] / totals[totals > 0]).mean(),
        unlike=unlike / totals.sum(),
        types=list(types),
        confusion=confusion.tolist(),
        untestable=[name for name, total in zip(types, totals, strict=True) if not total],
    )


def _folds(groups: Ints, types: Ints) -> Ints:
    """Give each patch the fold of its group.

    The groups are sorted by their commonest type and then dealt out in turn, which spreads each
    type over the folds.
    """
    _, groups = np.unique(groups, return_inverse=True)
    counts = np.zeros((groups.max() + 1, types.max() + 1), np.int64)
    np.add.at(counts, (groups, types), 1)
    turns = np.argsort(np.argsort(counts.argmax(axis=1), kind="stable"))
    return np.asarray(turns[groups] % FOLDS, np.int64)
