"""The loop that expands one state after another, as code for the machine."""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mdpdsl import progress
from mdpdsl.compiler.limits import Limits
from mdpdsl.compiler.recorder import ENDLESS, Recorder
from mdpdsl.compiler.transitions import Transitions
from mdpdsl.diagnostics import Diagnostic
from mdpdsl.lang.choices import each_choice
from mdpdsl.lang.constant_choices import action_label
from mdpdsl.lang.distributions import CUT_NOISE
from mdpdsl.lang.ir import Action, Expr, Rules
from mdpdsl.lang.runtime import WHERE, Fault
from mdpdsl.lang.types import INT, Type
from mdpdsl.machine.code import Buffer, Code, Const, Stop, Var, choose, either, op, require, seq, when, while_
from mdpdsl.machine.engine import Engine
from mdpdsl.machine.operators import REAL
from mdpdsl.model.outcomes import CANCELLED
from mdpdsl.model.rows import Indices
from mdpdsl.model.states import Packing, VariableStates

_DONE, _STATE, _PART, _BOUND, _OUTCOMES = range(5)
_STEPS_BETWEEN_REPORTS = 2_000_000
_STEPS_PER_STATE = 20
_BUSY_STATES = 300
_ONE_BY_ONE = 20_000  # states, past which several are settled at once
_SUSPECT_STATES = 300_000  # at which it is worth asking whether a counter runs away


class Explorer:
    """Finds the states that can be reached from `first_keys`, with their edges merged by target.

    Given `only`, it expands just those states, and keeps their outcomes apart.
    """

    def __init__(
        self, rules: Rules, first_keys: NDArray[np.int64], limits: Limits, only: Indices | None = None
    ) -> None:
        self._rules, self._only, self._n_first = rules, only, len(first_keys)
        self._limits, self._has_looked_ahead = limits, only is not None
        self.runtime = rules.runtime
        self._packing = Packing([variable.domain for variable in rules.variables])
        width = 1 + max((len(action.argument_types) + action.is_counted for action in rules.actions), default=0)
        self.tensors = Recorder(self._packing, width, limits, merge=only is None)
        self.tensors.states.seed(first_keys)
        self.tensors.actions.seed(np.zeros((0, width)))
        self.transitions = Transitions(rules, self._packing, self.tensors.next_key)
        self.counters = Buffer("int64", 5)
        self.start_matches = Buffer("bool", self._n_first * len(rules.starts))
        self.offered = Buffer("bool", len(rules.actions) + 1)
        self.arguments = Buffer("int64", width)  # of the choice in hand
        self.signatures: dict[tuple[str, tuple[Type, ...]], int] = {}
        self._parts: list[Action | None] = []
        self._left_out = Buffer("bool", 0)
        main = self._main()
        self._left_out.grow(len(self._parts))
        self._engine = Engine(main, self._n_known() > _BUSY_STATES, lambda: self._n_known() / (self._n_done() + 1) - 1)

    def _n_known(self) -> int:
        return len(self.tensors.states if self._only is None else self._only)

    def _n_done(self) -> int:
        return int(self.counters.array[_DONE])

    @property
    def n_outcomes(self) -> int:
        return int(self.counters.array[_OUTCOMES])

    def run(self) -> list[Diagnostic]:
        """The faults. A part of the spec that is at fault is left out from then on, so that others can be found."""
        faults = []
        while self._n_done() < self._n_known():
            try:
                self._engine.run()
            except Stop as stop:
                faults.append(stop.reason.diagnostic(stop.values, self._whereabouts()))
                if faults[-1].limit:  # to go on might cost as much again for each part
                    break
                self._left_out.array[self.counters.array[_PART]] = True
            progress.report(f"{len(self.tensors.states):,} states")
            if not self._has_looked_ahead and not faults and self._n_known() > max(_SUSPECT_STATES, self._n_done()):
                self._refuse_runaway()
        return list({fault.span: fault for fault in reversed(faults)}.values())

    def _refuse_runaway(self) -> None:
        from mdpdsl.compiler.runaway import states_shown

        self._has_looked_ahead = True
        shown = states_shown(self._rules, self._packing, self.tensors.states.keys(), self._limits)
        self._limits.room("states", shown, shown, ENDLESS)

    def states(self, keys: NDArray[np.int64]) -> VariableStates:
        variables = [variable.domain for variable in self._rules.variables]
        return VariableStates(variables, keys, as_places=self._rules.layout is not None and len(variables) == 2)

    def arguments_of(self, types: Sequence[Type], words: Sequence[int]) -> list[object]:
        return [
            self._rules.runtime.value(
                struct.unpack("d", struct.pack("q", word))[0] if type.kind == REAL else word, type
            )
            for type, word in zip(types, words, strict=False)
        ]

    def _whereabouts(self) -> str:
        state, part, bound = self.counters.array[[_STATE, _PART, _BOUND]].tolist()
        where = f"state `{self.states(self.tensors.states.keys())[state]}`"
        action = self._parts[part]
        if action is None:
            return where
        types = action.argument_types
        known = self.arguments_of(types, self.arguments.array[:bound].tolist())
        return f"`{action_label(action.name, known + ['...'] * (len(known) < len(types)))}` in {where}"

    def new_part(self, action: Action | None) -> int:
        self._parts.append(action)
        return len(self._parts) - 1

    def in_part(self, part: int, *steps: Code) -> Code:
        return when(~self._left_out[part], self.counters.put(_PART, part), *steps)

    def _main(self) -> Code:
        counters, tensors, runtime, now = (
            self.counters,
            self.tensors,
            self._rules.runtime,
            self.transitions.now,
        )
        row, state, spent, listed = Var(), Var(), Var(), Buffer("int32", 0)
        if self._only is not None:
            listed.array = np.ascontiguousarray(self._only, np.int32)
            tensors.first_choice.grow(len(self._only) + 1)
        expand = either(now[0].eq(self._packing.end_key[0]), [tensors.ended.put(state, 1)], self._expansion(state))
        goes_on = (row < (tensors.states.count if self._only is None else listed.room)) & (
            spent < _STEPS_BETWEEN_REPORTS
        )
        return seq(
            tensors.states.catch_up(),
            tensors.actions.catch_up(),
            row.set(counters[_DONE]),
            tensors.resume(row),
            spent.set(0),
            while_(
                goes_on,
                state.set(row if self._only is None else listed[row]),
                counters.put(_STATE, state),
                tensors.states.load(state, now),
                tensors.open_state(),
                runtime.fresh(),
                expand,
                tensors.close_state(row),
                spent.add(runtime.steps + _STEPS_PER_STATE),
                row.add(1),
                when(
                    (row < _ONE_BY_ONE) | tensors.is_worth_settling() | ~goes_on,
                    tensors.settle(),
                    counters.put(_OUTCOMES, counters[_OUTCOMES] + tensors.n_outcomes),
                    tensors.n_outcomes.set(0),
                    counters.put(_DONE, row),
                ),
            ),
        )

    def _expansion(self, state: Code) -> list[Code]:
        rules, tensors, ended = self._rules, self.tensors, self.tensors.ended[state]

        def store(buffer: Buffer, value: Expr | None, index: Code = state) -> Code:
            return (
                self.in_part(self.new_part(None), buffer.put(index, value.code))
                if value and self._only is None
                else seq()
            )

        endings = [
            when(
                ~ended,
                self.in_part(
                    self.new_part(None),
                    when(test.code, tensors.worth.put(state, worth.code), tensors.ended.put(state, 1)),
                ),
            )
            for test, worth in rules.terminals
        ]
        starts = [
            store(self.start_matches, s.condition, state * len(rules.starts) + i) for i, s in enumerate(rules.starts)
        ]
        offers = [_ActionSink(self, action, i).code() for i, action in enumerate(rules.actions)]
        if rules.fallback:
            offers.append(when(tensors.has_no_choice(), _ActionSink(self, rules.fallback, len(offers)).code()))
        return [
            self.transitions.unpack_now(),
            *endings,
            when(state < self._n_first, *starts),
            store(tensors.goal, rules.goal),
            when(
                ~ended,
                store(tensors.opponent, rules.opponent),
                store(tensors.final_worth, rules.final_worth),
                *offers,
            ),
        ]


class _ActionSink:
    def __init__(self, explorer: Explorer, action: Action, number: int) -> None:
        self._explorer, self._action, self._number = explorer, action, number
        self._part, self._count = explorer.new_part(action), Var()

    def code(self) -> Code:
        explorer = self._explorer
        begin = seq(explorer.counters.put(_BOUND, 0), self._count.set(0))
        return explorer.in_part(self._part, begin, each_choice(self._action, self))

    def parameter(self, position: int, value: Code) -> Code:
        if self._action.is_counted:
            return self._pay(1)
        word = op("bits", value + 0.0) if value.kind == REAL else value
        return seq(self._explorer.arguments.put(position, word), self._explorer.counters.put(_BOUND, position + 1))

    def choice(self, outcomes: Code) -> Code:
        explorer, action, tensors = self._explorer, self._action, self._explorer.tensors
        key, count, types = tensors.actions.key, self._count, action.argument_types

        def signature(*types: Type) -> Code:
            return Const(explorer.signatures.setdefault((action.name, types), len(explorer.signatures)))

        words = [signature(*types), *(explorer.arguments[i] for i in range(len(types)))]
        if action.is_counted and action.parameters:
            words = [seq(count.add(1), choose(count.eq(1), signature(), signature(INT))), count]
        twice = Fault(
            action.span,
            f"{WHERE} is offered twice",
            "give the actions different names, or guards that never hold together",
        )
        return seq(
            *(key.put(i, words[i] if i < len(words) else 0) for i in range(key.width)),
            explorer.offered.put(self._number, 1),
            require(~tensors.open_choice(), twice),
            outcomes,
            tensors.cancelled.set(CUT_NOISE if any(draw.is_cut for draw in action.draws) else CANCELLED),
            tensors.close_choice(),
        )

    def edge(self, position: int, outcomes: Code) -> Code:
        explorer = self._explorer
        return explorer.in_part(explorer.new_part(self._action), outcomes, explorer.counters.put(_PART, self._part))

    def outcome(self, position: int, probability: Code) -> Code:
        explorer, action = self._explorer, self._action
        targets = explorer.transitions.each_target(action.edges[position], probability, explorer.tensors.outcome)
        return seq(self._pay(len(action.draws)), targets)

    def _pay(self, steps: int) -> Code:
        """Modules that move together multiply their commands and updates, in loops that do not pay for themselves."""
        is_product = self._action.is_counted and len(self._action.draws) > 1
        return self._explorer.runtime.spend(steps, self._action.span) if is_product else seq()
