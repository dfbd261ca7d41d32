"""Generated requests for every route of our own OpenAPI description."""

import base64
import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from cbir_ray.serving.http.openapi import describe
from cbir_ray.slides import encode_image
from tests.ingest.archive import REGION
from tests.slides.files import tissue

EXAMPLES = int(os.environ.get("CBIR_TEST_REQUESTS", "10"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
SCHEMA = schemathesis.openapi.from_dict(describe())
OPERATIONS = {one.ok().label: one.ok() for one in SCHEMA.get_all_operations()}


@pytest.fixture(scope="module")
def real(library):
    """Values that exist, by field. Random names would all end at the first look-up."""
    answer = library.query("a", REGION)
    library.label(answer.session, {answer.hits[0].id: True, answer.hits[1].id: False})
    points = [
        {"slide": slide, "x": x, "y": 80, "label": str(x < 100)}
        for slide in "abc"
        for x in range(40, 160, 20)
    ]
    image = base64.b64encode(encode_image(tissue(64, 64), "png")).decode()
    return {
        "slide": "a",
        "slides": ["a"],
        "session": answer.session,
        "hit": answer.hits[0].id,
        "image": image,
        "atlas": library.build_atlas(points=points, patch=32).name,
        "grid": library.sample("a", step=50, patch=32, seed=1)[0].id,
    }


def grounded(value, real):
    if isinstance(value, list):
        return [grounded(item, real) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: real[key] if key in real and one else grounded(one, real) for key, one in value.items()
    }


@pytest.mark.parametrize("label", OPERATIONS)
@settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
@given(data=st.data(), mode=st.sampled_from([GenerationMode.POSITIVE, *GenerationMode]))
def test_every_answer_is_as_described_and_none_is_a_500(url, real, label, data, mode):
    operation = OPERATIONS[label]
    if not (operation.body or operation.query):
        mode = GenerationMode.POSITIVE
    case = data.draw(operation.as_strategy(generation_mode=mode))
    if operation.method != "delete" and data.draw(st.integers(0, 3)) < 3:
        case.path_parameters = grounded(case.path_parameters, real)
        case.query, case.body = grounded(case.query, real), grounded(case.body, real)
    case.call_and_validate(base_url=url, checks=CHECKS, timeout=60)
