"""Descriptions of pixels: rings and segments, the paper's features, and the encoders."""
