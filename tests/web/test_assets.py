import json
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from cbir_ray.web import add_viewer, is_public


@pytest.fixture(scope="module")
def client():
    app = FastAPI(docs_url=None)
    add_viewer(app)
    return TestClient(app)


@pytest.mark.parametrize(
    "path", ["/", "/docs", "/assets/main.js", "/assets/swagger-ui/swagger-ui-bundle.js"]
)
def test_static_files_are_public_and_allow_no_inline_code(client, path):
    response = client.get(path)
    assert response.status_code == 200
    assert is_public(path)
    assert "default-src 'self'" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]


def test_the_api_is_not_public():
    assert not any(map(is_public, ["/v1/slides", "/metrics", "/assetsx", "/docs/x"]))


def test_openseadragon_is_the_pinned_version_and_has_its_licence(client):
    pinned = json.loads((Path(__file__).parents[2] / "package.json").read_text())
    version = pinned["devDependencies"]["openseadragon"]
    folder = "/assets/vendor/openseadragon"
    assert f"openseadragon {version}" in client.get(f"{folder}/openseadragon.min.js").text[:100]
    assert "Redistribution and use" in client.get(f"{folder}/LICENSE.txt").text


def test_swagger_ui_is_served_with_its_licence(client):
    licence = "assets/vendor/swagger-ui/LICENSE.txt"
    assert licence in client.get("/docs").text
    assert all(words in client.get(licence).text for words in ("SmartBear", "Apache License"))
