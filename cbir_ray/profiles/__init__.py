"""Profiles: what is indexed on a slide, and how a query on it is described and refined.

To add one, write a module here with a `PROFILE`, and add its name to `models.base.Profile`.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from cbir_ray.models.base import Profile

if TYPE_CHECKING:
    from cbir_ray.profiles.protocol import SlideProfile

DEFAULT_PROFILE: Profile = "tissue"


@cache
def profile_named(name: Profile) -> "SlideProfile":
    profile: SlideProfile = import_module(f"{__name__}.{name}").PROFILE
    return profile
