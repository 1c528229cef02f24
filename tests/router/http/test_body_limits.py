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
