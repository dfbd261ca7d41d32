"""`cbir-ray status`."""

from cbir_ray.cli.options import DEFAULT_LIBRARY, JsonOption, LibraryOption, ServerOption, connect
from cbir_ray.cli.output import print_table, printable


def status(
    as_json: JsonOption = False,
    library: LibraryOption = DEFAULT_LIBRARY,
    server: ServerOption = None,
) -> None:
    """Describe the library or, with --server, a server's nodes and actors."""
    with connect(library, server) as source:
        found = source.status()
    if as_json:
        print(found.model_dump_json())
        return
    print(printable(f"{found.slides} slides, encoder {found.encoder or 'not chosen yet'}"))
    if not (cluster := found.cluster):
        print("Add --server URL to see a running server's nodes and actors.")
        return
    jobs = "Jobs are out of reach" if found.open_jobs is None else f"{found.open_jobs} open jobs"
    print(f"{jobs}, {cluster.waiting_tasks} tasks waiting for a worker")
    print(
        f"{cluster.ingress_replicas} ingress replicas, peers: {', '.join(found.peers) or 'none'}\n"
    )
    nodes = [
        (
            n.id[-6:],
            n.site,
            f"{n.cpus:g}",
            sum(w.node == n.id for w in cluster.workers),
            "library" * n.library,
        )
        for n in cluster.nodes
    ]
    print_table(("node", "site", "CPUs", "workers", ""), nodes)
    print()
    replicas = [
        (r.shard, r.slides, r.site, r.node and r.node[-6:], r.load, r.problem or r.state)
        for r in cluster.replicas
    ]
    print_table(("shard", "slides", "site", "node", "load", "state"), replicas)
