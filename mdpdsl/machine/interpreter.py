"""Runs code as nested Python closures: instant to start, and exact over fractions."""

import time
from collections.abc import Callable
from typing import Any

from mdpdsl.machine.code import Buffer, Code, Const, Node, Procedure, Stop, Var

Run = Callable[[], Any]


class OutOfTime(Exception):
    pass


class Interpreter:
    def __init__(self, main: Code) -> None:
        self._cells: dict[Var | Buffer, list[Any]] = {}
        self._procedures: dict[Procedure, Run] = {}
        self._deadline = 0.0
        self._main = self._closure(main)

    def run(self, seconds: float) -> None:
        views = [(owner.array, cell) for owner, cell in self._cells.items() if isinstance(owner, Buffer)]
        for array, cell in views:
            cell[0] = array if array.dtype == object else array.data
        self._deadline = time.perf_counter() + seconds
        try:
            self._main()
        finally:
            # The closures form cycles, and would keep the arrays until the next collection.
            for _, cell in views:
                cell[0] = None

    def _cell(self, owner: Var | Buffer) -> list[Any]:
        return self._cells.setdefault(owner, [0])

    def _closure(self, code: Code) -> Run:
        if isinstance(code, Const):
            value = code.value
            return lambda: value
        if isinstance(code, Var):
            cell = self._cell(code)
            return lambda: cell[0]
        assert isinstance(code, Node)
        made: Run = getattr(self, f"_{code.form}")(code.subject, *[self._closure(part) for part in code.parts])
        return made

    def _op(self, operator: Any, first: Run, second: Run | None = None) -> Run:
        apply = operator.python
        return (lambda: apply(first(), second())) if second else (lambda: apply(first()))

    def _if(self, _: None, test: Run, yes: Run, no: Run) -> Run:
        return lambda: yes() if test() else no()

    def _seq(self, _: None, *steps: Run) -> Run:
        def run() -> Any:
            value = None
            for step in steps:
                value = step()
            return value

        return run

    def _while(self, _: None, test: Run, body: Run) -> Run:
        def run() -> None:
            while test():
                body()
                if time.perf_counter() > self._deadline:
                    raise OutOfTime

        return run

    def _set(self, variable: Var, value: Run) -> Run:
        cell = self._cell(variable)

        def run() -> None:
            cell[0] = value()

        return run

    def _load(self, buffer: Buffer, index: Run) -> Run:
        cell = self._cell(buffer)
        return lambda: cell[0][index()]

    def _store(self, buffer: Buffer, index: Run, value: Run) -> Run:
        cell = self._cell(buffer)
        return lambda: cell[0].__setitem__(index(), value())

    def _prefetch(self, _: Buffer, index: Run) -> Run:
        return index

    def _room(self, buffer: Buffer) -> Run:
        return lambda: len(buffer.array)

    def _call(self, procedure: Procedure) -> Run:
        if procedure not in self._procedures:
            self._procedures[procedure] = self._closure(procedure.body)
        body = self._procedures[procedure]

        def run() -> Any:
            if time.perf_counter() > self._deadline:
                raise OutOfTime
            return body()

        return run

    def _fail(self, reason: Any, *operands: Run) -> Run:
        def run() -> None:
            raise Stop(reason, [operand() for operand in operands])

        return run
