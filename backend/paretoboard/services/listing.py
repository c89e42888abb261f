"""The envelope of list results."""

from typing import Generic, TypeVar

from paretoboard.validation import Output

T = TypeVar("T")


class Items(Output, Generic[T]):
    items: list[T]
    total: int


def wrap_items(items: list[T]) -> Items[T]:
    return Items(items=items, total=len(items))
