"""The typed IR: what a spec means, with every name resolved and every part tied to its place in the text."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl.diagnostics import Diagnostic, Span
from mdpdsl.lang.runtime import Runtime, Symbol
from mdpdsl.lang.types import Type
from mdpdsl.machine.code import Code, Var
from mdpdsl.model.layout import Layout
from mdpdsl.model.objective import Objective
from mdpdsl.model.states import Variable

Reads = frozenset[Symbol]


class Expr(NamedTuple):
    type: Type
    code: Code
    span: Span
    reads: Reads = frozenset()
    exact: tuple[int, int] | None = None  # a constant as the ratio that was written, before any rounding
    # `code`, and a form of it in which a sum that cancels to within rounding is 0
    tidied: tuple[Code, Code] | None = None


class Series(NamedTuple):
    """Values to loop over. `each(body)` is code that runs the body on every one."""

    item: Type
    each: Callable[[Callable[[Code], Code]], Code]
    span: Span
    reads: Reads
    length: int | None


class StateVariable(NamedTuple):
    domain: Variable
    item: Type
    now: Expr
    next: Expr
    points: Code | None  # the list of its values, unless they are a range of whole numbers
    first: tuple[int, ...] | None  # for each element, the position of its first value in the domain
    span: Span


class Assignment(NamedTuple):
    variable: StateVariable
    element: Expr | None  # the index, where just one element of an array is assigned
    value: Expr
    relative: bool  # written with += or -=
    span: Span


class Edge(NamedTuple):
    probability: Expr | None  # None is `otherwise`
    reward: Expr
    assignments: tuple[Assignment, ...]
    ends: bool
    span: Span


class Parameter(NamedTuple):
    symbol: Symbol
    place: Var
    values: Series


class Draw(NamedTuple):
    """`each(body)` is code that makes each draw in turn and runs the body on its probability."""

    symbol: Symbol
    value: Expr
    each: Callable[[Callable[[Code], Code]], Code]
    reads: Reads
    is_cut: bool  # whether an endless tail was piled up, which moves the mean a little


class Action(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    guard: Expr | None
    draws: tuple[Draw, ...]
    edges: tuple[Edge, ...]
    span: Span


class Terminal(NamedTuple):
    condition: Expr
    worth: Expr


class Start(NamedTuple):
    """This probability is shared among the first states that meet the condition."""

    probability: Any
    condition: Expr


class Rules(NamedTuple):
    """A model whose states are the values of variables."""

    variables: tuple[StateVariable, ...]
    actions: tuple[Action, ...]
    terminals: tuple[Terminal, ...]
    starts: tuple[Start, ...]
    goal: Expr | None
    goal_is_end: bool
    opponent: Expr | None
    final_worth: Expr | None
    layout: Layout | None
    places: NDArray[np.intp] | None  # of a grid: x - 1 and y - 1 for each cell that is a state
    runtime: Runtime


class Listing(NamedTuple):
    """A model of named states, as flat columns. Each state's choices, and each choice's edges, are in a run."""

    states: list[str]
    spans: list[Span]
    worths: dict[int, Any]  # of the terminal states
    first_choice: list[int]
    actions: list[str]
    first_edge: list[int]
    targets: list[int]
    probabilities: list[Any]
    rewards: list[Any]
    starts: dict[int, Any]
    goal: set[int] | None
    opponent: set[int] | None
    final_worth: Any


class Program(NamedTuple):
    title: str
    objective: Objective
    params: dict[str, Any]
    model: Rules | Listing
    diagnostics: tuple[Diagnostic, ...]  # any errors among these are in actions that `model` leaves out
    span: Span  # of the objective, or else of the first edge
