import base64
import io
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from covey_core import json_limits
from covey_core.json_limits import JsonMeter
from covey_router.app import create_app
from covey_router.http import body_limits

JSON = {"content-type": "application/json"}


@pytest.mark.parametrize("path", ["/v1/tasks", "/v1/route", "/v1/chat/completions", "/v1/batches"])
@pytest.mark.parametrize(("piece", "count", "cause"), [(b"a", 9 * 2**20, "8 MB"), (b"0,", 1_300_000, "JSON values")])
def test_a_body_past_a_limit_is_refused_before_it_is_parsed(fleet, path, piece, count, cause):
    answer = fleet.http.post(path, content=b"not JSON " + piece * count, headers=JSON)
    assert answer.status_code == 413
    assert cause in answer.json()["error"]["message"]


def test_a_body_of_unstated_length_is_measured_too(fleet):
    assert fleet.http.post("/v1/tasks", content=iter([b"a" * 2**20] * 9), headers=JSON).status_code == 413


def test_a_full_megabyte_of_escaped_text_is_taken(fleet):
    body = json.dumps({"input": "a" + "\x01" * (2**20 - 1), "specialist": "echo"})
    assert fleet.http.post("/v1/route", content=body, headers=JSON).status_code == 200


def test_a_photo_in_a_data_url_may_be_larger_than_the_limit_on_json(fleet):
    Image.frombytes("RGB", (1600, 1600), random.Random(0).randbytes(3 * 1600**2)).save(photo := io.BytesIO(), "PNG")
    url = "data:image/png;base64," + base64.b64encode(photo.getvalue()).decode()
    assert len(url) > json_limits.MAX_JSON_MEGABYTES * 2**20
    assert fleet.http.post("/v1/route", json={"images": [url], "specialist": "image"}).status_code == 200


def test_a_chat_of_too_many_messages_is_refused(fleet):
    answer = fleet.http.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "a"}] * 10_001})
    assert "at most 10000" in answer.json()["error"]["message"]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([b'"data:', b'"', b",", b"[", b"abc", b"data:"])).map(b"".join), st.integers(1, 9))
def test_the_measure_does_not_depend_on_how_the_body_is_cut_into_chunks(body, size):
    whole, pieces = JsonMeter(), JsonMeter()
    whole.add(body)
    for start in range(0, len(body), size):
        pieces.add(body[start : start + size])
    assert vars(pieces) == vars(whole)


def test_json_too_deep_to_parse_is_refused_as_too_deep(fleet):
    body = '{"context": ' + "[" * 5000 + "]" * 5000 + "}"
    refused = fleet.http.post("/v1/tasks", content=body, headers={"Content-Type": "application/json"})
    assert (refused.status_code, "nested" in refused.text) == (422, True)


@pytest.fixture
def small_app(make_service, monkeypatch):
    """It takes bodies of 1 MB, and batch files of 2 MB."""
    monkeypatch.setattr(body_limits, "MAX_BODY_MEGABYTES", 1)
    return create_app(make_service(COVEY_BATCH_MAX_MEGABYTES=2))


async def in_chunks(body):
    for start in range(0, len(body), 2**16):
        yield body[start : start + 2**16]


@pytest.mark.parametrize("framing", [bytes, in_chunks])
@pytest.mark.parametrize(
    ("path", "limit"),
    [("/v1/tasks", "limit of 1 MB"), ("/v1/attachments", "limit of 1 MB"), ("/v1/files", "limit of 2 MB")],
)
def test_a_body_past_its_size_gets_an_error_that_names_the_limit(small_app, send, framing, path, limit):
    body = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + b"a" * 3 * 2**20
    headers = {"content-type": "multipart/form-data; boundary=edge"} if path == "/v1/files" else JSON
    answer = send(small_app, "POST", path, content=framing(body), headers=headers)
    assert answer.status_code == 413
    assert limit in answer.json()["error"]["message"]


def test_a_body_of_just_the_limit_is_taken(small_app, send):
    assert send(small_app, "PUT", "/v1/datasets/a", content=b"a" * 2**20).status_code == 200


def test_a_batch_file_may_be_larger_than_other_bodies(small_app, send):
    assert send(small_app, "POST", "/v1/files", files={"file": ("a.csv", b"a" * 2 * 2**20)}).status_code == 200
