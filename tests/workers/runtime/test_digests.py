"""A step's digest changes with what the step is asked, and with nothing else."""

from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from covey_core.events import EventType
from covey_core.messages import Message
from covey_workers.runtime import digests


class Order(BaseModel):
    item: str


class OrderWithNote(Order):
    note: str = ""


@dataclass
class Point:
    x: int


@dataclass
class PointWithLabel(Point):
    label: str | None = None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({0, 8}, {8, 0}),
        (Order(item="seed"), OrderWithNote(item="seed")),
        (Point(1), PointWithLabel(1)),
    ],
)
def test_order_and_new_fields_at_their_defaults_do_not_change_a_digest(before, after):
    assert digests.matches(digests.digest(before), after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([1, 2], [2, 1]),
        (b"one", b"two"),
        (Order(item="seed"), OrderWithNote(item="seed", note="urgent")),
        (Point(1), PointWithLabel(1, "here")),
        ({"turn": Message(role="user", content="One")}, {"turn": Message(role="user", content="Two")}),
    ],
)
@pytest.mark.parametrize("digest", [digests.digest, digests.unversioned_digest])
def test_other_input_does_not_match_a_digest_of_any_version(digest, before, after):
    assert digests.matches(digest(before), before)
    assert not digests.matches(digest(before), after)


def test_a_steps_digest_covers_the_plain_value_of_its_type():
    assert digests.of_step(EventType.TOOL_CALL, ["ping", {}]) == digests.digest(["tool_call", ["ping", {}]])
