import pytest

from cbir_ray.catalog.records import SlideRecord
from cbir_ray.models.base import Region


def record(name, left=0, top=0):
    bounds = Region.of(left, top, 5000, 5000)
    return SlideRecord.model_construct(
        id=name,
        path=f"/slides/scan of {name}.svs",
        bounds=bounds,
        case=f"case {name}",
        mpp=0.5,
        tags={},
    )


@pytest.fixture(scope="session")
def slides():
    """Three slides, of which `offset` was scanned from (1000, 2000) on."""
    return {each.id: each for each in (record("k7"), record("007"), record("offset", 1000, 2000))}
