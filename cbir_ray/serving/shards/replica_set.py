"""Keeps the right search actors alive: shards for the library's size, replicas for its load."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import count
from time import monotonic, time_ns

from cbir_ray.catalog.records import Snapshot
from cbir_ray.index.files import IndexFiles
from cbir_ray.models.status import Node
from cbir_ray.serving import sites
from cbir_ray.serving.settings import Settings
from cbir_ray.serving.shards.layout import Layout, Part, Split, choose_split, cut
from cbir_ray.serving.shards.replica import Replica
from cbir_ray.serving.shards.scaling import Change, Load, Scaler


class ReplicaSet:
    """`adjust` is called several times a second, and moves things a step towards what is wanted."""

    def __init__(self, settings: Settings, files_for: Callable[[Node], IndexFiles]) -> None:
        self._settings, self._files_for = settings, files_for
        self._scalers: dict[Part, Scaler] = defaultdict(lambda: Scaler(settings))
        self._revision: int | None = None
        self._target: Split | None = None
        self._past_cache: Counter[str] = Counter()
        # Layout versions start from the clock, so that they still grow after a restart.
        self._numbers = count(time_ns())
        self.replicas: list[Replica] = []
        self.layout: Layout | None = None

    def adjust(self, snapshot: Snapshot) -> None:
        if snapshot.revision != self._revision or not self._target:
            self._revision = snapshot.revision
            self._target = choose_split(snapshot, self._settings, self._target)
        target = self._target
        layout = self.layout or Layout(next(self._numbers), next(self._numbers), target, {})
        self._forget_dead()

        # New shards warm up beside the old layout, which serves until they are ready.
        if target != layout.split and all(map(self._anchored, target.parts)):
            layout = Layout(next(self._numbers), layout.epoch + 1, target, {})
        shards = {part: (layout.epoch + 1, own) for part, own in cut(snapshot, target).items()}
        shards |= {part: (layout.epoch, own) for part, own in cut(snapshot, layout.split).items()}
        for part, (_, own) in shards.items():
            self._keep_anchor(part, empty=not own.slides)
            self._scale(part)
        for replica in self.replicas:
            if replica.part in shards:
                replica.wanted = shards[replica.part]
            else:
                replica.release()
        self._publish(layout)

    def cache_reads(self) -> Counter[str]:
        return sum(map(_cache_reads, self.replicas), self._past_cache)

    def _forget_dead(self) -> None:
        self._past_cache = sum((_cache_reads(r) for r in self.replicas if r.gone), self._past_cache)
        self.replicas = [replica for replica in self.replicas if not replica.gone]

    def _of(self, part: Part) -> list[Replica]:
        return [replica for replica in self.replicas if replica.part == part and replica.staying]

    def _anchored(self, part: Part) -> bool:
        return any(replica.serving and replica.site == "onprem" for replica in self._of(part))

    def _start(self, part: Part, *, anywhere: bool = False, reserve: bool = True) -> None:
        where = sites.ONPREM_ELSE_CLOUD if anywhere and part.cloud else sites.ONPREM
        options = {**where, "num_cpus": self._settings.replica_cpus if reserve else 0}
        options |= {} if reserve else sites.BY_LIBRARY
        self.replicas.append(Replica(part, options, self._settings, self._files_for))

    def _keep_anchor(self, part: Part, *, empty: bool) -> None:
        """Keep one replica of the shard on-prem, its anchor, for queries that may not leave.

        If no on-prem node has room for it, another shard gives up a spare replica.
        """
        onprem = [r for r in self._of(part) if r.pinned or r.site == "onprem"]
        if not onprem:
            self._start(part, reserve=not empty)
        elif all(map(self._stuck, onprem)) and all(r.staying for r in self.replicas):
            placed = [r for r in self.replicas if r.site == "onprem" and r.serving]
            sizes = Counter(replica.part for replica in placed)
            spares = [replica for replica in placed if sizes[replica.part] > 1]
            for spare in spares[-1:] + [r for r in self.replicas if r.part != part and not r.site]:
                if len(self._of(spare.part)) > 1:
                    spare.release()

    def _stuck(self, replica: Replica) -> bool:
        waited = monotonic() - replica.created
        return not replica.process and waited > self._settings.silence_seconds

    def _scale(self, part: Part) -> None:
        replicas = self._of(part)
        load = Load(*map(sum, zip(*(replica.load for replica in replicas), strict=True)))
        in_cloud = sum(replica.site == "cloud" for replica in replicas)
        change = self._scalers[part].decide(monotonic(), load, len(replicas), in_cloud)
        if change is Change.RELEASE:
            # Cloud replicas are released first. The oldest on-prem replica is always kept.
            order = sorted(replicas, key=lambda r: (r.site != "onprem", not r.serving, r.created))
            anchor = next(r for r in order if r.pinned or r.site == "onprem")
            [replica for replica in order if replica is not anchor][-1].release()
        elif change and all(replica.serving for replica in replicas):
            self._start(part, anywhere=change is Change.ADD_ANYWHERE)

    def _publish(self, layout: Layout) -> None:
        routes = {
            part: [route for replica in self._of(part) if (route := replica.route)]
            for part in layout.split.parts
        }
        if routes != layout.routes:
            layout = layout._replace(version=next(self._numbers), routes=routes)
        self.layout = layout


def _cache_reads(replica: Replica) -> Counter[str]:
    return Counter(hits=replica.health.cache_hits, misses=replica.health.cache_misses)
