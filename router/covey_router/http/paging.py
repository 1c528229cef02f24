"""A list in OpenAI's form."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel

T = TypeVar("T")


class Listing(BaseModel, Generic[T]):
    object: Literal["list"] = "list"
    data: list[T]
    first_id: str | None
    last_id: str | None
    has_more: bool

    @classmethod
    def of(cls, items: Sequence[Any], limit: int | None = None) -> Self:
        """`items` holds one more than `limit` if there are more."""
        page = list(items[:limit])
        first_id = page[0].id if page else None
        last_id = page[-1].id if page else None
        return cls(data=page, first_id=first_id, last_id=last_id, has_more=len(items) > len(page))
