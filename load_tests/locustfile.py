"""Reviewers for Locust: each searches, and then labels the hits.

    locust -f load_tests/locustfile.py --headless --users 8 -t 1m -H http://127.0.0.1:8000

It runs against loopback only, and stops itself after ten minutes. With CBIR_STAGES set to, say,
`1x10,8x60,0x30`, it runs that many users for that many seconds in turn.
"""

import os
import random
from urllib.parse import urlsplit

from locust import FastHttpUser, LoadTestShape, constant, events, task

MOST_SECONDS, MOST_USERS = 600, 200
STAGES = [tuple(map(int, s.split("x"))) for s in os.environ.get("CBIR_STAGES", "").split(",") if s]


@events.init.add_listener
def keep_it_bounded(environment, **_):
    options = environment.parsed_options
    if not options.headless or urlsplit(options.host or "").hostname not in (
        "127.0.0.1",
        "localhost",
    ):
        raise SystemExit("Give --headless, and a --host on loopback.")
    if max([options.num_users or 1, *(users for users, _ in STAGES)]) > MOST_USERS:
        raise SystemExit(f"This test runs at most {MOST_USERS} users.")
    options.run_time = min(options.run_time or MOST_SECONDS, MOST_SECONDS)


class Reviewer(FastHttpUser):
    wait_time = constant(0.05)

    def on_start(self):
        token = os.environ.get("CBIR_TOKEN")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        slides = self.client.get("/v1/slides", headers=self.headers).json()["slides"]
        self.slides = [slide for slide in slides if slide["state"] == "ready"]

    @task
    def review(self):
        slide = random.choice(self.slides)
        side = min(3 * slide["smallest"], slide["width"], slide["height"])
        x, y = (random.randint(0, slide[length] - side) for length in ("width", "height"))
        region = {"x": x, "y": y, "width": side, "height": side}
        if answer := self.post("query", "/v1/query", {"slide": slide["id"], "region": region}):
            hits = answer["hits"]
            labels = [{"hit": hit["id"], "relevant": n < 10} for n, hit in enumerate(hits)]
            self.post("feedback", f"/v1/sessions/{answer['session']}/feedback", {"labels": labels})

    def post(self, name, path, body):
        """An incomplete answer counts as a failure."""
        with self.rest("POST", path, json=body, name=name, headers=dict(self.headers)) as response:
            if response.status_code == 200 and response.js["complete"]:
                return response.js
            response.failure(f"{response.status_code}: {response.text}"[:200])
        return None


if STAGES:

    class Stages(LoadTestShape):
        def tick(self):
            left = self.get_run_time()
            for users, seconds in STAGES if left < MOST_SECONDS else ():
                if (left := left - seconds) < 0:
                    return users, 10
            return None
