import math

import numpy as np
import pytest

from cbir_ray.calls.search import build_query
from cbir_ray.errors import InvalidError


@pytest.mark.parametrize("region", [(1, 2, 3), "1234", 7, (0, 0, math.nan, 9), (0, 0, math.inf, 9)])
def test_a_region_that_is_not_four_numbers_is_our_own_error(region):
    with pytest.raises(InvalidError, match="four numbers"):
        build_query(slide="a", region=region)


def test_a_region_may_be_an_array_and_an_image_may_start_with_a_tilde(tmp_path, monkeypatch):
    assert build_query(slide="a", region=np.array([1, 2.2, 3, 4])).region.box == (1, 2, 3, 4)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "cell.png").write_bytes(b"pixels")
    assert build_query(image="~/cell.png").image == b"pixels"
