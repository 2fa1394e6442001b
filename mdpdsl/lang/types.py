"""The types of expressions. Every value fits one machine word: a list is a place in the heap."""

from typing import NamedTuple

from mdpdsl.machine import operators


class Type(NamedTuple):
    name: str
    item: "Type | None" = None
    length: int | None = None  # of a list, where it is the same in every state

    @property
    def kind(self) -> str:
        return operators.REAL if self is REAL else operators.INT

    @property
    def is_number(self) -> bool:
        return self in (BOOL, INT, REAL)

    def __str__(self) -> str:
        return f"a {self.name}"


BOOL = Type("condition")
INT = Type("whole number")
REAL = Type("number")
LABEL = Type("label")
NO_ITEM = Type("missing item")  # what the empty list holds


def list_of(item: Type, length: int | None) -> Type:
    return Type("list", item, length)


def common(first: Type, second: Type) -> Type | None:
    """The narrowest type that holds both."""
    if first == second or second is NO_ITEM:
        return first
    if first is NO_ITEM:
        return second
    if first.is_number and second.is_number:
        return REAL if REAL in (first, second) else INT
    if first.item and second.item and (item := common(first.item, second.item)):
        return list_of(item, first.length if first.length == second.length else None)
    return None
