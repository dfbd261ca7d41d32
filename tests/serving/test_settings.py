import pytest

from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.serving.settings import Settings


def read(tmp_path, text, **given):
    (tmp_path / "settings.yaml").write_bytes(text)
    return Settings.read(tmp_path / "settings.yaml", library=tmp_path, **given)


def test_by_default_nothing_leaves_the_premises(tmp_path):
    settings = read(tmp_path, b"peers: [{name: a, url: 'https://a.example'}]")
    assert not settings.cloud
    assert not settings.private_queries_in_cloud
    assert not settings.peers[0].private_queries


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_read_and_arguments_come_first(tmp_path, encoding):
    settings = read(tmp_path, "shards: 2\r\ncache_mb: 9\r\n".encode(encoding), shards=3)
    assert (settings.shards, settings.cache_mb) == (3, 9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"shard: 2", "shard: there is no such field"),
        (b"shards: 0", "shards: Input should be greater"),
        (b"- shards", "should hold lines"),
        (b"shards: [", "is not YAML"),
        (b"peers: [{name: a, url: 'http://a'}, {name: a, url: 'http://b'}]", "same name"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InvalidError, match=cause):
        read(tmp_path, text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NotFoundError, match=r"absent\.yaml"):
        Settings.read(tmp_path / "absent.yaml")
