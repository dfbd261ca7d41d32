"""A Serve application that does nothing, on a Ray set up as ours is: the yardstick for latency."""

import contextlib
import signal

from cbir_ray.serving import runtime


def main() -> None:
    with (
        contextlib.suppress(KeyboardInterrupt),
        runtime.reserved_port() as port,
        runtime.local_ray(),
    ):
        from ray import serve

        async def bare(request):
            return {"fields": len(await request.json())}

        quiet = {"enable_access_log": False, "log_level": "WARNING"}
        serve.start(http_options={"host": "127.0.0.1", "port": port}, logging_config=quiet)
        serve.run(serve.deployment(bare, max_ongoing_requests=100).bind(), logging_config=quiet)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"Serving on http://127.0.0.1:{port}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
