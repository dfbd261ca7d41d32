"""Checking a library."""

from cbir_ray.models.base import Model
from cbir_ray.models.slides import Failure


class CheckReport(Model):
    """What a check found, and what it did."""

    damaged: list[str]
    """The index files that were missing, or not as they were written."""
    rebuilt: list[str]
    """The slides that were coded or encoded again, because of damage, a changed file, or a
    fix to the reader of their format."""
    failures: list[Failure]
    """What is still wrong, such as a slide whose file has gone."""
