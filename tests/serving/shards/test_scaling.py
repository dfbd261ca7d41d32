from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards.scaling import Change, Load, Scaler

SETTINGS = Settings(
    library=".", replica_load=1, max_replicas=3, scale_up_seconds=5, scale_down_seconds=20
)


def changes(loads, replicas=1, in_cloud=0):
    """Feed one load a second, and return what was decided when."""
    scaler = Scaler(SETTINGS)
    decided = [scaler.decide(now, load, replicas, in_cloud) for now, load in enumerate(loads)]
    return {now: change for now, change in enumerate(decided) if change}


def test_a_short_burst_changes_nothing():
    assert changes([Load(9, 9)] * 4 + [Load()] + [Load(9, 9)] * 4) == {}


def test_lasting_load_adds_one_replica_at_a_time():
    assert changes([Load(9, 9)] * 11) == {5: Change.ADD_ANYWHERE, 10: Change.ADD_ANYWHERE}


def test_private_load_never_asks_for_the_cloud():
    assert changes([Load(9, 0)] * 6) == {5: Change.ADD_ONPREM}


def test_the_cloud_gets_no_more_replicas_than_its_share_of_the_load_needs():
    assert changes([Load(9, 1)] * 6, replicas=2, in_cloud=1) == {5: Change.ADD_ONPREM}


def test_replicas_stop_at_the_limit():
    assert changes([Load(9, 9)] * 30, replicas=3) == {}


def test_calm_releases_slowly_and_never_the_last():
    assert changes([Load()] * 30, replicas=2) == {20: Change.RELEASE}
    assert changes([Load()] * 30, replicas=1) == {}
