"""The sizes of feature maps and windows. Stored files depend on them: they are in the format.

A feature map is a grid of points, with one vector for each square of 16 × 16 encoded pixels.
"""

STRIDE = 16
"""The distance between grid points, in encoded pixels."""

SIDES = (6, 8, 10)
"""The sides of windows, in grid points. The next level's smallest continues the series at 12."""

CONTEXT = 1.15
"""A sliding window is this much wider than the box that it stands for. Seeing just past an object's
rim tells the whole of one from a piece of a larger one."""

SMALLEST = SIDES[0] * STRIDE / CONTEXT
"""The side of a level's smallest box, in encoded pixels."""

TYPICAL_SIDE = 7.8
"""The side of a middling sliding window, in grid points."""

RINGS = 4
"""A window is pooled in this many concentric rings."""

CHANNELS = 128
"""The values that are stored for each grid point, at four bits each."""

SHAPE, APPEARANCE = slice(0, 96), slice(96, 192)
"""The two views in a window's vector. Shape is how structure is laid out from the centre to the
rim, and tells a glomerulus from tubules. Appearance is what the whole window is made of, and tells
one kind of tissue from another."""

DIMENSIONS = APPEARANCE.stop
