"""The numbers that shape retrieval. Each profile has one record of them.

The defaults are those for tissue. docs/benchmarks.md says how they were chosen.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Windows

    smallest_microns: float | None = None
    """The side of the smallest box. Without one, the encoder's own scale decides it."""
    most_enlargement: float = 2
    """A coarse scan is enlarged at most this much, since enlarging adds no detail."""
    unscaled_steps: tuple[tuple[int, float], ...] = ((0, 0.5), (2048**2, 1), (6400**2, 2))
    """For an image with no scale and more than so many pixels, its pixels to one encoded pixel.
    Small images tend to be reduced already, and large ones to be scans at full magnification."""
    context: float = 1.15
    """How much wider a window is than the box that it stands for."""
    typical_side: float = 7.8
    """The side of a middling window in grid points, at which pictures are encoded."""

    # The space

    basis_patches: int = 64
    """The most patches that a basis is fitted to. More make it steadier, and indexing slower."""
    restain: bool = True
    """Whether a change of stain is a nuisance, to be ignored as far as possible."""
    ring_weights: tuple[float, ...] = (1, 1, 1, 0.9)
    """From the centre out. The outer ring is partly background."""
    ring_discount: float = 0.5
    """The share of what all rings have in common, stain above all, that the shape view drops."""
    shape_whitening: float = 0.7
    """1 gives every direction of the view the same say, noise included, and 0 changes nothing."""
    appearance_whitening: float = 0
    """Tissues differ most in the strongest directions, so whitening only adds noise."""

    # Textures and objects. Each pair has the value for a texture, and then that for an object.

    object_ranks: tuple[float, float] = (0.9, 0.97)
    """A query begins to count as an object when it is more concentric than nine in ten of the
    library's own windows, and the more so the rarer that is."""
    appearance: tuple[float, float] = (0.95, 0.3)
    """The weight of appearance against shape. With less, an object matches any outline like its
    own, and with more it matches the organ that it lies in."""
    leeway: tuple[float, float] = (1.3, 1.9)
    """How many times larger or smaller than the query a hit may be. Objects vary in size, but a
    smaller window on a texture is only a noisier sample of it."""
    strictness: tuple[float, float] = (0.7, 0.02)
    """How much a hit loses for each squared octave by which its size differs from the query's."""

    # Query expansion

    neighbours: int = 200
    """How many places the graph has. Half as many lost precision, and more only cost time."""
    neighbours_per_slide: int = 3
    """Without a cap they would all be on the query's own slide, and lead nowhere else."""
    seeds: int = 10
    """The random walk starts from each example and the places nearest to it, so many in all."""
    degree: int = 15
    """How many others each place is joined to. Fewer break the graph into single slides."""
    persistence: float = 0.9
    """The chance that the walk takes another step."""
    trusted: int = 10
    """So many of the likeliest neighbours count in full towards the expanded query."""
    expansion_ridge: float = 0.3
    """How much the neighbours' scores are smoothed when they are carried over to other places."""
    plain_share: float = 0.15
    """The part of a score that is plain similarity. It orders the places that the walk never
    reached, as happens when near copies of the query close it in."""
    kernel_sharpness: float = 3
    """How fast a known place's say falls with its cosine distance, with labels or without."""

    # A page

    spare_places: tuple[int, int] = (70, 110)
    """Places on the shortlist beyond the page, without labels and with them. The coarse stage only
    has a linear stand-in for the model, and that is the rougher the more the model has learned."""
    border_places: int = 30
    """Further places from between the right and the wrong ones, for the model to be unsure of."""
    variety: float = 0.09
    """A slide's nth hit has its score divided by n to this power."""

    # Uploads

    zooms: tuple[float, ...] = (0.8, 1, 1.25)
    """A picture may match a window of any size on a level, and these span them."""
    source_appearance: float = 0.35
    """The weight of appearance in looking for a picture's source, which its layout tells best."""
    source_effort: float = 8
    """How many times the usual number of windows is scanned for it: it is one among millions."""
    guessed_leeway: float = 1.4
    """How much the leeway grows when a picture's scale is a guess, to the nearest octave."""

    # Learning from labels

    learners: tuple[float, ...] = (0.1, 0.5, 0.9)
    """The weight of appearance in each of the learners that AdaBoost mixes."""
    prior_share: float = 0.5
    """The learner that suits the query keeps this share, since twenty labels are few to judge
    by."""
    boosting_rounds: int = 10
    """With three learners, further rounds hardly change the mix."""
    ridge: float = 0.3
    """How little a label is trusted.

    Some are mistakes, and some places are both right and wrong.
    """
    random_negatives: int = 80
    """Made-up windows stand in as wrong labels, so that labels of one kind are enough."""
    random_ridge: float = 1
    """They are trusted less than a label, since some of them are of the query's kind."""

    # Finding all

    match_share: float = 0.42
    """Matches end at this share of the score that places labelled right typically get."""
    mistake_cap: float = 0.65
    """Among sliding windows, a kind of mistake that was labelled comes up again and again. So the
    cut-off rises to what the wrong labels typically score, but no higher than this."""

    # Similar slides

    summary_windows: int = 192
    """How many windows stand for a slide. The cost of comparing two grows with its square."""
    summary_step: int = 2
    """Their step on the ladder. The finest level's largest window is the least noisy sample."""
    summary_steps: int = 0
    """How many further steps they may come from."""

    # The paper's search

    paper_rings: int = 10
    """The number of rings at which the paper found all that it looked for."""
