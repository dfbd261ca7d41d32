"""Encoders: pixels in, grids of vectors out."""
