"""Install from a wheel and from a git URL, away from the checkout, and use each installation.

    python -m load_tests.install [wheel] [git]

The wheel is built from the working tree, and the git URL gives the last commit. Dependencies are
the newest that `pyproject.toml` allows, as a user would get them. `UV_PYTHON` picks the Python.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import httpx

from load_tests.servers import ROOT, started
from tests.drawn import first, write_kidneys


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def install(source: str, scratch: Path) -> Path:
    """Make an environment with compiled bytecode, as pip would, and return its folder."""
    if source == "wheel":
        run("uv", "build", "--quiet", "--out-dir", scratch)
        requirement = str(next(scratch.glob("*.whl")))
    else:
        requirement = f"cbir-ray @ git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD').strip()}"
    run("uv", "venv", "--quiet", "venv", cwd=scratch)
    options = ("--quiet", "--compile-bytecode", "--python", "venv")
    run("uv", "pip", "install", *options, requirement, cwd=scratch)
    return scratch / "venv"


def use(program: Path, scratch: Path) -> None:
    """Index drawn slides, search them, and search again through the server and fetch its viewer."""
    manifest, drawings = write_kidneys(scratch)
    region = first(drawings["k0"], "normal")
    run(program, "index", manifest, cwd=scratch)
    query = ("--slide", "k0", "--region", ",".join(map(str, region.box)))
    hits = json.loads(run(program, "search", *query, "--json", cwd=scratch))["hits"]
    assert hits, "The search found nothing."

    assets = run("git", "ls-files", cwd=ROOT / "cbir_ray/web/assets").splitlines()
    assets += ["swagger-ui/swagger-ui-bundle.js", "swagger-ui/swagger-ui.css"]
    # Ray's workers import from the folder that it starts in, which must not be the checkout.
    serve = ["env", "--chdir", scratch, program, "serve", "--port", "0"]
    with started(serve) as server, httpx.Client(base_url=server.url, timeout=120) as http:
        for path in ("/", "/docs", *(f"/assets/{name}" for name in assets)):
            http.get(path).raise_for_status()
        answer = http.post("/v1/query", json={"slide": "k0", "region": region.model_dump()})
        served = answer.raise_for_status().json()["hits"]
    assert [hit["id"] for hit in served] == [hit["id"] for hit in hits], "The server's hits differ."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=["wheel", "git"], metavar="wheel|git")
    for source in parser.parse_args().sources:
        with tempfile.TemporaryDirectory(prefix="cbir-install-") as folder:
            venv = install(source, Path(folder))
            files = [file for file in venv.rglob("*") if file.is_file() and not file.is_symlink()]
            whole = sum(file.stat().st_size for file in files) / 1e9
            plain = sum(file.stat().st_size for file in files if file.suffix != ".pyc") / 1e9
            print(f"From {source}: {plain:.2f} GB, and {whole:.2f} with bytecode (target: 1.5)")
            use(venv / "bin/cbir-ray", Path(folder))
            print("  It indexes, searches and serves the viewer.", flush=True)


if __name__ == "__main__":
    main()
