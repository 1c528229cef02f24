import base64
from urllib.parse import quote_plus

import pytest

from covey_core.masking import masked

TOKEN = "sk-live-4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c"


@pytest.mark.parametrize(
    ("private", "text", "shown"),
    [
        ({"token": TOKEN}, f"401 for {TOKEN}.", "401 for ***."),
        ({"token": TOKEN}, f"input_value='{TOKEN[:20]}...{TOKEN[-15:]}'", "input_value='***...***'"),
        ({"a": {"b": ["hunter2"]}, "pin": 4321}, "hunter2 and pin4321", "*** and pin***"),
        ({"password": "p@ss w/rd"}, f"GET /?p={quote_plus('p@ss w/rd')}", "GET /?p=***"),
        ({"password": "a\nb\\cd"}, repr("a\nb\\cd"), "'***'"),
        ({"header": "Bearer abc123"}, "abc123 has expired", "*** has expired"),
        ({"user": "u1"}, "no u1 in menu1", "no *** in menu1"),
        ({"admin": True, "team": None, "note": ""}, "True or None", "True or None"),
    ],
)
def test_values_are_masked_however_an_error_quotes_them(private, text, shown):
    assert masked(text, private) == shown
    assert masked(shown, private) == shown


def test_a_token_is_masked_inside_a_basic_header():
    token = "sk-Hh7Kq2Lm9Xw4Rt6Yp"
    for user in ("api", "apis", "apiss"):
        header = base64.b64encode(f"{user}:{token}".encode()).decode()
        assert len(masked(header, {"token": token})) < len(header) - 16
