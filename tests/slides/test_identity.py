import os

import numpy as np
import pytest

from cbir_ray.slides import fingerprint, stamp


@pytest.mark.parametrize("size", [1000, 65 * 2**20])
def test_a_fingerprint_follows_the_content_and_not_the_name(tmp_path, size):
    content = bytearray(np.random.default_rng(0).bytes(size))
    (tmp_path / "a.svs").write_bytes(content)
    before = fingerprint(tmp_path / "a.svs")
    moved = (tmp_path / "a.svs").rename(tmp_path / "b.svs")
    assert fingerprint(moved) == before
    content[-1] ^= 1
    moved.write_bytes(content)
    assert fingerprint(moved) != before


def test_a_stamp_changes_with_any_write(tmp_path):
    path = tmp_path / "a.svs"
    path.write_bytes(b"one")
    os.utime(path, (1, 1))
    before = stamp(path)
    assert stamp(path) == before
    path.write_bytes(b"two")
    assert stamp(path) != before
