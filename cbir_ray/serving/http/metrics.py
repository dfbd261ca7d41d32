"""`/metrics`, in Prometheus's format."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from cbir_ray.models.status import Cluster, Status
from cbir_ray.serving.timings import BOUNDS, Tally

_HISTOGRAMS = {
    "request": ("Time to answer a call.", ["route", "status"]),
    "stage": ("Time spent waiting for one stage of a call.", ["stage"]),
}


@dataclass(frozen=True)
class Metrics:
    """A collector of one moment's figures."""

    status: Status
    tally: Tally
    backups: Iterable[datetime]
    """The time of the last backup to each destination."""

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("cbir_slides", "Slides in the library.", self.status.slides)
        if (jobs := self.status.open_jobs) is not None:
            yield GaugeMetricFamily("cbir_open_jobs", "Jobs waiting or running.", jobs)
        yield GaugeMetricFamily(
            "cbir_last_backup_timestamp_seconds",
            "When the last finished backup was taken, or 0.",
            max(map(datetime.timestamp, self.backups), default=0),
        )
        yield from map(self._histogram, _HISTOGRAMS)
        if self.status.cluster:
            yield from _cluster(self.status.cluster)

    def _histogram(self, metric: str) -> Metric:
        about, labels = _HISTOGRAMS[metric]
        family = HistogramMetricFamily(f"cbir_{metric}_seconds", about, labels=labels)
        for label in sorted({label for name, label, _ in self.tally if name == metric}):
            counts = accumulate(self.tally[metric, label, bound] for bound in BOUNDS)
            buckets = list(zip(map(floatToGoString, BOUNDS), counts, strict=True))
            family.add_metric(label.split("\t"), buckets, self.tally[metric, label, None] / 1e6)
        return family


def _cluster(cluster: Cluster) -> Iterator[Metric]:
    nodes = GaugeMetricFamily("cbir_nodes", "Live nodes.", labels=["site"])
    actors = GaugeMetricFamily("cbir_actors", "Actors in service.", labels=["role", "site"])
    tasks = CounterMetricFamily("cbir_tasks", "Indexing and scan tasks finished.", labels=["site"])
    serving = Counter(replica.site for replica in cluster.replicas if replica.state == "serving")
    working = Counter(worker.site for worker in cluster.workers if worker.node)
    for site in ("onprem", "cloud"):
        nodes.add_metric([site], sum(node.site == site for node in cluster.nodes))
        actors.add_metric(["search", site], serving[site])
        actors.add_metric(["worker", site], working[site])
        tasks.add_metric([site], cluster.finished_tasks.get(site, 0))
    actors.add_metric(["ingress", "onprem"], cluster.ingress_replicas)
    yield from (nodes, actors, tasks)
    yield GaugeMetricFamily("cbir_waiting_tasks", "Tasks with no worker.", cluster.waiting_tasks)
    yield CounterMetricFamily("cbir_tile_cache_hits", "Tiles found decoded.", cluster.cache_hits)
    yield CounterMetricFamily("cbir_tile_cache_misses", "Tiles decoded.", cluster.cache_misses)
