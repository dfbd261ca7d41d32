"""The scale that a file states, and how far each level of its pyramid is reduced."""

from dataclasses import replace

from cbir_ray.slides.reader import Level

CREDIBLE_MPP = (0.04, 10.0)
"""From a camera behind a 100× lens to a 1× overview. Default print resolutions give 21 or more."""

_MICRONS_PER_UNIT = {
    # ImageJ writes the micro sign as an escape, and others write the Greek letter mu.
    **dict.fromkeys(("µm", "\u03bcm", "\\u00b5m", "um", "micron", "micrometer"), 1.0),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
    **dict.fromkeys(("in", "inch"), 25400.0),
}


def microns_per(unit: str) -> float:
    """Return the length of a unit in microns, or 0 for a name that is no unit of length."""
    name = unit.strip().lower().replace("metre", "meter").removesuffix("s")
    return _MICRONS_PER_UNIT.get(name, 0.0)


def credible_mpp(across: float | None, down: float | None = None) -> float | None:
    """Return the microns per pixel that a file states, unless no microscope would give them."""
    if not across:
        return None
    down = down or across
    mpp = (across + down) / 2
    square = abs(across - down) <= 0.1 * mpp
    return float(mpp) if square and CREDIBLE_MPP[0] <= mpp <= CREDIBLE_MPP[1] else None


def in_pyramid(level: Level, base: Level, stated: float | None = None) -> Level | None:
    """Give a level its downsample, or return None if it does not show the same area as `base`.

    `stated` is the ratio of the two pixel spacings. Files round it, so the ratio of the sizes is
    more exact, except where an image was padded to whole tiles.
    """
    if stated and _is_padded(level, base, stated):
        factor = float(round(stated)) if abs(round(stated) / stated - 1) < 0.01 else stated
        return replace(level, downsample=(factor, factor))
    across, down = base.size[0] / level.size[0], base.size[1] / level.size[1]
    if abs(across / down - 1) > 2 / min(level.size):
        return None
    return replace(level, downsample=(across, down))


def _is_padded(level: Level, base: Level, stated: float) -> bool:
    whole_tiles = any(
        one.size[0] % one.tile[0] == one.size[1] % one.tile[1] == 0 for one in (level, base)
    )
    extra = [abs(level.size[axis] - base.size[axis] / stated) for axis in (0, 1)]
    return stated > 1 and whole_tiles and 1 < max(extra) < max(level.tile)
