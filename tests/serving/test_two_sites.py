"""On-prem and cloud under Ray's own autoscaler. The tests share one cluster, and run in order.

Growing into the cloud is what takes the time, so a test that needs it follows one that has done it.
"""

import contextlib
import datetime
import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cbir_ray import Client, Library
from cbir_ray.calls.peers import SHARED_SEARCH
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.tokens import add_token
from cbir_ray.errors import UnauthorisedError, UnavailableError
from cbir_ray.federation import answering as federation
from cbir_ray.serving.http.app import create_app
from cbir_ray.serving.settings import Settings, Storage
from cbir_ray.serving.storage.file_server import opened, slide_name
from load_tests.servers import ROOT, SERVE, TWO_SITES, eventually, in_thread, started, under_load
from tests.serving import agreement
from tests.serving.faults import (
    Reviewer,
    await_recovery,
    check_every_answer,
    processes_of,
    send,
    survivors,
)
from tests.serving.memory import found_in_memory
from tests.serving.slides import OPTIONS, PRIVATE, PURPLE_CELL, index_slides, places, write_slides

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("two-sites")


@pytest.fixture(scope="module")
def library(indexed, folder):
    with Library(shutil.copytree(indexed, folder / "library")) as library:
        yield library


@pytest.fixture(scope="module")
def settings(folder, library, s3):
    return Settings.read(
        ROOT / "cluster/two-sites-settings.yaml",
        library=library.path,
        slide_folders=[folder],
        staging=folder / "staging",
        storage=s3 or Storage(url=str(folder / "storage")),
        max_replicas=3,
        # Any steady trickle of queries fills every replica, however fast the machine is.
        replica_load=0.003,
        cloud_workers=1,
        scale_up_seconds=0.5,
        scale_down_seconds=3,
    )


@pytest.fixture(scope="module")
def server(folder, settings):
    """One on-prem node has room for both shards and one more replica."""
    cluster = yaml.safe_load((ROOT / "cluster/two-sites.yaml").read_text())
    kinds = cluster["available_node_types"]
    kinds["onprem"].update(max_workers=1, resources={**kinds["onprem"]["resources"], "CPU": 3})
    kinds["cloud"].update(max_workers=1, resources={**kinds["cloud"]["resources"], "CPU": 2})
    (folder / "cluster.yaml").write_text(yaml.safe_dump(cluster))
    (folder / "settings.yaml").write_text(settings.model_dump_json())
    files = ["--settings", folder / "settings.yaml", "--cluster", folder / "cluster.yaml"]
    with started([*TWO_SITES, "--library", settings.library, *files]) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as client:
        yield client


def replicas(client, site):
    found = client.status().cluster.replicas
    return [replica for replica in found if replica.site == site and replica.state == "serving"]


def nodes(client, site):
    return [node for node in client.status().cluster.nodes if node.site == site and not node.head]


def open_query(client, **options):
    return client.query("open-0", PURPLE_CELL, within={"cloud": ["yes"]}, **options)


def check_residency(library, settings, cloud_nodes):
    """Look at what the cloud nodes and the storage hold."""
    slides = library.backend.archive.snapshot().slides.values()
    allowed = {n for s in slides if s.cloud for n in (*s.index_files, slide_name(s.path, s.stamp))}
    [node] = cloud_nodes
    disk = settings.staging / settings.library_id / node.id
    # A file that is still being copied counts under the name that it will have.
    names = (str(path.relative_to(disk)) for path in disk.glob("*/*"))
    staged = {re.sub(r"\.\w+\.partial$", "", name) for name in names}
    with opened(settings.storage) as (store, root):
        files = store.find(f"{root}/{settings.library_id}")
    stored = {"/".join(file.split(settings.library_id)[1].split("/")[1:3]) for file in files}
    assert staged
    assert staged <= stored <= allowed


def traces_of(slide):
    """What would give a slide away. A query names the slide that it was cut from by its key."""
    texts = slide.id, slide.case, Path(slide.path).name, slide.key, slide.fingerprint, slide.maps
    return {text.encode() for text in texts}


def test_two_sites_and_one_process_agree(client, library):
    agreement.check_lookups(client, library)
    assert places(open_query(client)) == places(open_query(library))
    shards = {replica.shard for replica in replicas(client, "onprem")}
    assert shards == {"onprem-0", "anywhere-0"}


def test_load_fills_onprem_and_then_the_cloud(client, library, settings):
    seen, wanted = [], places(open_query(library))

    def cloud_serves():
        seen.append(client.status().cluster)
        return any(replica.load for replica in replicas(client, "cloud"))

    with under_load(lambda: open_query(client), clients=3, pause=0.3) as outcomes:
        eventually(cloud_serves)
        assert {replica.shard for replica in replicas(client, "cloud")} == {"anywhere-0"}
        eventually(lambda: len(replicas(client, "onprem")) == 3)
        check_residency(library, settings, nodes(client, "cloud"))
    first = next(cluster for cluster in seen if any(node.site == "cloud" for node in cluster.nodes))
    assert len(first.replicas) > 3
    assert all(places(outcome.result) == wanted for outcome in outcomes)


def test_no_process_of_a_cloud_node_holds_a_trace_of_a_private_slide(client, library):
    slides = library.backend.archive.snapshot().slides
    private = {b"secret-"}.union(*(traces_of(s) for s in slides.values() if not s.cloud))
    shared = traces_of(slides["open-0"])
    with under_load(lambda: open_query(client), clients=3, pause=0.3):
        cloud = eventually(lambda: [r for r in replicas(client, "cloud") if r.load])[0]
        for name in PRIVATE * 3:
            answer = client.query(name, PURPLE_CELL)
            assert client.feedback(answer.session, {answer.hits[0].id: True}).complete
            assert open_query(client).complete
        try:
            there = found_in_memory([p.pid for p in processes_of(cloud.node)], private | shared)
            here = found_in_memory([r.pid for r in replicas(client, "onprem")], private)
        except PermissionError:
            pytest.skip("only root may read the memory of a process that is not its child")
    assert here.keys() == private
    assert shared <= there.keys()
    assert {text: around for text, around in there.items() if text in private} == {}


def test_calm_releases_the_cloud_and_no_request_fails(client):
    def cloud_is_leaving():
        return not replicas(client, "cloud")

    with under_load(lambda: open_query(client), clients=3, pause=0.3):
        eventually(lambda: replicas(client, "cloud"))
    eventually(cloud_is_leaving)
    assert open_query(client).complete
    eventually(lambda: len(client.status().cluster.replicas) == 2 and not nodes(client, "cloud"))


def write_certificate(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now = datetime.datetime.now(datetime.UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(certificate.public_bytes(pem) + secret)
    return path


@pytest.fixture(scope="module")
def partner_answers():
    """While this is cleared, the partner keeps every search waiting."""
    event = threading.Event()
    event.set()
    return event


@pytest.fixture(scope="module")
def front(server, indexed, folder, partner_answers):
    """A client of a second cluster, which has TLS, a partner, and the first as its mirror."""

    def held_search(backend, request):
        partner_answers.wait(120)
        return federation.search(backend, request)

    with contextlib.closing(Catalog(shutil.copytree(indexed, folder / "front"))) as catalog:
        token = add_token(catalog, "reader")
    partner = Library(index_slides(folder / "partner", ["their open slide"]))
    with (
        partner,
        in_thread(create_app(partner.backend, handlers={SHARED_SEARCH: held_search})) as url,
    ):
        peers = [
            {"name": "mirror", "url": server.url, "mirror": True, "deadline_seconds": 120},
            {"name": "partner", "url": url, "deadline_seconds": 120},
        ]
        fields = {"max_searches": 1, "max_ingress": 2, "scale_up_seconds": 1, "peers": peers}
        (folder / "front.yaml").write_text(yaml.safe_dump(fields))
        options = ["--library", folder / "front", "--settings", folder / "front.yaml"]
        pem = write_certificate(folder / "tls.pem")
        with started([*SERVE, *options, "--tls", pem, "--host", "localhost"]) as second:
            yield Client(second.url, token, trust=pem)


def test_tls_and_tokens_hold_through_serves_proxy(front, folder):
    assert front.status().user == "reader"
    with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
        Client(front.url, "").slides()
    with pytest.raises(UnauthorisedError):
        Client(front.url, "", trust=folder / "tls.pem").slides()


def test_waiting_requests_add_an_ingress_and_feedback_reaches_the_partner(front, partner_answers):
    def ask():
        return front.query("open-0", PURPLE_CELL, within={"slide": ["their open slide"]}, top=3)

    partner_answers.clear()
    with ThreadPoolExecutor(12) as threads:
        asked = [threads.submit(ask) for _ in range(12)]
        try:
            eventually(lambda: front.status().cluster.ingress_replicas == 2)
        finally:
            partner_answers.set()
    answer = asked[0].result()
    again = front.feedback(answer.session, {hit.id: True for hit in answer.hits})
    assert again.complete
    assert {hit.peer for hit in again.hits} == {"partner"}


def test_a_cluster_at_its_limit_overflows_to_its_mirror_which_grows(front, client, library):
    with under_load(lambda: front.query("open-0", PURPLE_CELL, peers=[]), 4, 0.05) as outcomes:
        eventually(lambda: nodes(client, "cloud"))
    wanted = places(library.query("open-0", PURPLE_CELL))
    assert all(places(outcome.result) == wanted for outcome in outcomes)


@pytest.mark.parametrize(("site", "fault"), [("cloud", signal.SIGSTOP), ("onprem", signal.SIGKILL)])
def test_a_frozen_or_killed_node_costs_no_label_and_no_wrong_answer(client, library, site, fault):
    reviewer = Reviewer(client, "open-0")
    with under_load(reviewer.step, clients=2, pause=0.3) as outcomes:
        [replica, *_] = eventually(lambda: replicas(client, site))
        [node] = [node for node in nodes(client, site) if node.id == replica.node]
        victims = processes_of(node.id)
        send(victims, fault)
        try:
            eventually(lambda: node not in nodes(client, site))
            await_recovery(outcomes)
        finally:
            send(victims, signal.SIGKILL)
    check_every_answer(outcomes)
    reviewer.check_nothing_lost(library.backend.archive.catalog)
    if site == "cloud":
        assert all(outcome.result is True for outcome in outcomes)


def test_a_backlog_recruits_the_cloud_within_the_residency_rule(
    server, client, library, settings, folder
):
    def scan(source):
        return source.submit_query("open-0", PURPLE_CELL, method="hah", within={"cloud": ["yes"]})

    stopped = set()

    def cloud_tasks():
        """Stopped, the three on-prem workers leave a backlog however quickly they would scan."""
        cluster = client.status().cluster
        pids = {w.pid for w in cluster.workers if w.site == "onprem"}
        stopped.update(process for process in server.processes() if process.pid in pids)
        send(stopped, signal.SIGSTOP)
        return cluster.finished_tasks.get("cloud", 0)

    with under_load(lambda: client.wait(scan(client)), clients=4, pause=0.3) as outcomes:
        try:
            eventually(cloud_tasks)
            cloud_nodes = nodes(client, "cloud")
        finally:
            send(stopped, signal.SIGCONT)
    report = client.index(write_slides(folder / "more", ["open-new", "secret-new"]), **OPTIONS)
    assert client.query("secret-new", PURPLE_CELL).complete
    check_residency(library, settings, cloud_nodes)
    assert report.indexed == ["open-new", "secret-new"]
    first = places(outcomes[0].result.answer)
    assert first
    assert all(places(outcome.result.answer) == first for outcome in outcomes)
    eventually(lambda: not client.status().cluster.workers and not nodes(client, "cloud"))


def test_sigterm_ends_every_node(server):
    processes = server.processes()
    server.process.terminate()
    assert server.process.wait(120) == 0
    assert not survivors(processes)
