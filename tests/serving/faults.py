"""A reviewer who keeps searching and labelling while things break."""

import contextlib
import time

import psutil

from cbir_ray.errors import UnavailableError
from load_tests.servers import eventually
from tests.serving.slides import PURPLE_CELL, is_purple


class Reviewer:
    def __init__(self, client, slide):
        self._client, self._slide = client, slide
        self.acknowledged = {}

    def step(self):
        """Search and label once, and say whether both answers were whole."""
        first = self._client.query(self._slide, PURPLE_CELL, top=4)
        labels = {hit.id: is_purple(hit) for hit in first.hits}
        second = self._client.feedback(first.session, labels, top=4)
        self.acknowledged[first.session] = labels
        for answer in (first, second):
            assert answer.complete == (not answer.missing)
            assert len(answer.hits) == 4 or not answer.complete
        return first.complete and second.complete

    def check_nothing_lost(self, catalog):
        for session, labels in self.acknowledged.items():
            assert {x.place.id: x.relevant for x in catalog.session(session)[1]} == labels


def await_recovery(outcomes):
    """Wait for ten whole answers in a row, and return how long after now the first one came."""
    broken_at = time.monotonic()

    def steady():
        last = [outcome for outcome in outcomes if outcome.started > broken_at][-10:]
        return len(last) == 10 and all(outcome.result is True for outcome in last) and last

    return eventually(steady)[0].ended - broken_at


def check_every_answer(outcomes):
    """Each was whole, marked incomplete, or a 503."""
    for outcome in outcomes:
        if isinstance(outcome.result, Exception) and not isinstance(
            outcome.result, UnavailableError
        ):
            raise outcome.result
        assert "Cannot reach" not in str(outcome.result)


def patiently(condition):
    """`eventually`, for a condition that asks a server which is getting over a fault."""

    def met():
        with contextlib.suppress(UnavailableError):
            return condition()

    return eventually(met)


def of_each(processes, look):
    """Pair each process with what `look` finds, leaving out those that end meanwhile."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            yield process, look(process)


def survivors(processes):
    return [p for p, state in of_each(processes, psutil.Process.status) if state != "zombie"]


def processes_of(node):
    """A node is its raylet and all that runs under it."""
    commands = of_each(psutil.Process().children(recursive=True), psutil.Process.cmdline)
    raylet = next(
        process
        for process, words in commands
        if f"--node_id={node}" in words and words[0].endswith("raylet")
    )
    return [raylet, *raylet.children(recursive=True)]


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
