"""Runs an action of a named state, which reads no variable, and lists what it offers."""

import math
from typing import Any

from mdpdsl.diagnostics import SpecError
from mdpdsl.lang.choices import each_choice
from mdpdsl.lang.distributions import CUT_NOISE
from mdpdsl.lang.ir import Action
from mdpdsl.lang.runtime import Runtime
from mdpdsl.machine import operators
from mdpdsl.machine.code import Buffer, Code, Const, Stop, Var, require, seq
from mdpdsl.machine.engine import Engine, Pause
from mdpdsl.model.states import spell

Choice = tuple[str, list[int], list[Any], list[Any]]  # an action's name, and its targets, probabilities and rewards
_CHOICE = -1  # in the log, what is not the position of an edge


def action_label(name: str, values: list[Any]) -> str:
    return f"{name}({','.join(map(spell, values))})" if values else name


class _Log:
    """A sink that writes down each choice with its parameters, and each outcome."""

    def __init__(self, action: Action) -> None:
        self._action = action
        self.ints, self.reals, self._size = Buffer("int64"), Buffer("float64"), Var()

    def _write(self, *values: Code) -> Code:
        size = self._size
        room = require(size + len(values) < self.ints.room, Pause(self._grow))
        buffers = [self.reals if value.kind == operators.REAL else self.ints for value in values]
        puts = [buffer.put(size + i, value) for i, (buffer, value) in enumerate(zip(buffers, values, strict=True))]
        return seq(room, *puts, size.add(len(values)))

    def _grow(self) -> None:
        for buffer in (self.ints, self.reals):
            buffer.grow(4 * len(buffer.array))

    def code(self) -> Code:
        return seq(self._size.set(1), each_choice(self._action, self), self.ints.put(0, self._size))

    def parameter(self, position: int, value: Code) -> Code:
        return seq()

    def choice(self, outcomes: Code) -> Code:
        return seq(self._write(Const(_CHOICE), *(parameter.place for parameter in self._action.parameters)), outcomes)

    def edge(self, position: int, outcomes: Code) -> Code:
        return outcomes

    def outcome(self, position: int, probability: Code) -> Code:
        return self._write(Const(position), probability, self._action.edges[position].reward.code)


def constant_choices(action: Action, targets: list[int], state: str, runtime: Runtime) -> list[Choice]:
    log = _Log(action)
    try:
        Engine(seq(runtime.fresh(), log.code())).run()
    except Stop as stop:
        raise SpecError([stop.reason.diagnostic(stop.values, f"`{action.name}` in state `{state}`")]) from None
    size = int(log.ints.array[0])
    ints, reals = log.ints.array[:size].tolist(), log.reals.array[:size].tolist()
    choices: list[Choice] = []
    at = 1
    while at < size:
        if ints[at] == _CHOICE:
            types = [parameter.values.item for parameter in action.parameters]
            words = [(reals if type.kind == operators.REAL else ints)[at + 1 + i] for i, type in enumerate(types)]
            choices.append((action_label(action.name, list(map(runtime.value, words, types))), [], [], []))
            at += 1 + len(types)
            continue
        if reals[at + 1] > 0:
            for column, value in zip(choices[-1][1:], (targets[ints[at]], reals[at + 1], reals[at + 2]), strict=True):
                column.append(value)
        at += 3
    if any(draw.is_cut for draw in action.draws):
        for _, _, chances, rewards in choices:
            _even_out(chances, rewards)
    return choices


def _even_out(chances: list[float], rewards: list[float]) -> None:
    """A piled-up tail moves the mean of a fair bet off 0. The largest term takes that back."""
    terms = [chance * reward for chance, reward in zip(chances, rewards, strict=True)]
    if abs(sum(terms)) < CUT_NOISE * sum(map(abs, terms)):
        largest = terms.index(max(terms))
        rewards[largest] -= math.fsum(terms) / chances[largest]
