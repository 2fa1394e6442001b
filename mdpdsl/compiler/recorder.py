"""The growing tensors, and code that writes choices and outcomes into them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl.compiler.key_table import Key, KeyTable
from mdpdsl.compiler.limits import Limits
from mdpdsl.machine.code import (
    Buffer,
    Code,
    Procedure,
    Var,
    both,
    choose,
    either,
    op,
    repeat,
    require,
    seq,
    when,
    while_,
)
from mdpdsl.machine.engine import Pause
from mdpdsl.machine.operators import REAL, is_exact
from mdpdsl.model.states import Packing

ENDLESS = "is a variable meant to stop somewhere? "
_BATCH = 128


class _Batch(NamedTuple):
    keys: Buffer
    choice: Buffer
    target: Buffer
    chance: Buffer


class Recorder:
    """With `merge`, a choice has one edge for each target. Without, it has one for each outcome, with its reward.

    Where keys are hashed, outcomes wait in a batch, so that the memory fetches their targets' slots side by side.
    What lies beyond the last settled state is never trusted, so the work can be resumed from there at any time.
    """

    def __init__(self, packing: Packing, action_width: int, limits: Limits, merge: bool) -> None:
        self._limits, self._merge = limits, merge
        self.first_choice, self.ended, self.goal, self.opponent = (Buffer(t, 0) for t in ("int32", *["bool"] * 3))
        self.worth, self.final_worth = Buffer("float64", 0), Buffer("float64", 0)
        self.first_edge, self.choice_action, self.reward = (
            Buffer("int32", 1),
            Buffer("int32", 0),
            Buffer("float64", 0),
        )
        self.target, self.probability, self.edge_reward = (
            Buffer("int32", 0),
            Buffer("float64", 0),
            Buffer("float64", 0),
        )
        self.rewards_vary = Buffer("bool", 1)
        self._latest_edge, self._latest_choice = Buffer("int32", 0), Buffer("int32", 0)
        self.states = KeyTable(packing.width, packing.sizes[0] + 1, self._room_for_states)
        self.actions = KeyTable(action_width, None, self._room_for_actions)
        self.n_choices, self.n_edges, self.n_outcomes = Var(), Var(), Var()
        self._is_batched = merge and not self.states.is_direct
        self.next_key, self._n_waiting = Key(packing.width) if self._is_batched else self.states.key, Var()
        self._waiting = _Batch(
            Buffer("int64", _BATCH * packing.width),
            *(Buffer(kind, _BATCH) for kind in ("int32", "int32", "float64")),
        )
        self._state_first_choice, self._filling, self._chance, self._paid = Var(), Var(), Var(REAL), Var(REAL)
        self._mean, self._magnitude, self._least, self._most = (Var(REAL) for _ in range(4))
        self.cancelled = Var(REAL)  # how small a mean must be, beside its terms, to count as 0
        self.open_choice = Procedure(self._open_choice())
        self.close_choice = Procedure(self._close_choice())
        self._empty_batch = Procedure(self._batch_as_edges())
        self._record = Procedure(self._record_outcome())

    def _room_for_states(self, needed: int, wanted: int) -> int:
        room = self._limits.room("states", needed, wanted, ENDLESS)
        for buffer in (self.first_choice, self.ended, self.goal, self.opponent, self.worth, self.final_worth):
            buffer.grow(room + 1)
        self._latest_edge.grow(room)
        return room

    def _room_for_actions(self, needed: int, wanted: int) -> int:
        room = wanted if needed == 1 else self._limits.room("actions", needed, wanted)
        self._latest_choice.grow(room)
        return room

    def _room(self, size: Code, *buffers: Buffer) -> Code:
        def grow(used: int) -> None:
            room = self._limits.room("edges", used + 1, max(4 * used, 4 * len(self.states), 256))
            for buffer in buffers:
                buffer.grow(room + (buffer is self.first_edge))

        return require(size < buffers[0].room, Pause(grow), size)

    def finish(self) -> NDArray[np.int64]:
        """Hand over the states' keys, and let go of what served to find them."""
        self._latest_edge.take(0)
        return self.states.finish()

    def resume(self, row: Code) -> Code:
        return seq(
            self.n_choices.set(self.first_choice[row]),
            self._filling.set(self.n_choices),
            self.n_edges.set(self.first_edge[self.n_choices]),
            self._n_waiting.set(0),
            self.n_outcomes.set(0),
        )

    def open_state(self) -> Code:
        return self._state_first_choice.set(self.n_choices)

    def is_worth_settling(self) -> Code:
        return self._n_waiting >= (_BATCH // 2 if self._is_batched else 0)

    def settle(self) -> Code:
        """Between two states: write all the edges so far."""
        return seq(self._empty_batch() if self._is_batched else seq(), self._fill_up_to(self.n_choices))

    def has_no_choice(self) -> Code:
        return self.n_choices.eq(self._state_first_choice)

    def close_state(self, row: Code) -> Code:
        return self.first_choice.put(row + 1, self.n_choices)

    def _open_choice(self) -> Code:
        """Begin a choice of the action in `actions.key`. The result is whether the state has it already."""
        action, latest, choice = Var(), Var(), self.n_choices
        is_repeat = both(
            (latest >= self._state_first_choice) & (latest < choice), self.choice_action[latest].eq(action)
        )
        return seq(
            self._room(choice, self.choice_action, self.reward, self.first_edge),
            action.set(self.actions.number()),
            latest.set(self._latest_choice[action]),
            self._latest_choice.put(action, choice),
            self.choice_action.put(choice, action),
            *(self._mean.set(0), self._magnitude.set(0), self._least.set(1.7e308), self._most.set(-1.7e308)),
            is_repeat,
        )

    def _close_choice(self) -> Code:
        mean: Code = self._mean
        if not is_exact():
            mean = choose(op("abs", mean) <= self._magnitude * self.cancelled, 0, mean)
        varies = self._least < self._most
        return seq(
            when(varies, self.rewards_vary.put(0, 1)),
            self.reward.put(self.n_choices, choose(varies, mean, self._least)),
            self.n_choices.add(1),
        )

    def outcome(self, probability: Code, reward: Code) -> Code:
        """Record an outcome whose target is in `next_key`."""
        return seq(self._chance.set(probability), self._paid.set(reward), when(self._chance > 0, self._record()))

    def _record_outcome(self) -> Code:
        waiting, n, key, chance, paid = self._waiting, self._n_waiting, self.next_key, self._chance, self._paid
        statistics = seq(
            self._mean.add(chance * paid),
            self._magnitude.add(chance * op("abs", paid)),
            self._least.set(op("min", self._least, paid)),
            self._most.set(op("max", self._most, paid)),
            self.n_outcomes.add(1),
        )
        if not self._is_batched:
            return seq(statistics, self._edge(self.n_choices, self.states.number(), chance))
        return seq(
            statistics,
            self.states.prefetch(key),
            key.each_word(lambda i: waiting.keys.put(n * key.width + i, key[i])),
            waiting.choice.put(n, self.n_choices),
            waiting.chance.put(n, chance),
            n.add(1),
            when(n.eq(_BATCH), self._empty_batch()),
        )

    def _batch_as_edges(self) -> Code:
        waiting, n, key = self._waiting, self._n_waiting, self.states.key

        def number(i: Code) -> Code:
            return seq(
                key.each_word(lambda word: key.put(word, waiting.keys[i * key.width + word])),
                waiting.target.put(i, self.states.number()),
                self._latest_edge.prefetch(waiting.target[i]),
            )

        edges = repeat(n, lambda i: self._edge(waiting.choice[i], waiting.target[i], waiting.chance[i]))
        return seq(repeat(n, number), edges, n.set(0))

    def _fill_up_to(self, choice: Code) -> Code:
        return while_(self._filling < choice, self._filling.add(1), self.first_edge.put(self._filling, self.n_edges))

    def _edge(self, choice: Code, number: Code, chance: Code) -> Code:
        target, latest, edge = Var(), Var(), self.n_edges
        append = [
            self._room(edge, self.target, self.probability, *([] if self._merge else [self.edge_reward])),
            self.target.put(edge, target),
            self.probability.put(edge, chance),
            self._latest_edge.put(target, edge) if self._merge else self.edge_reward.put(edge, self._paid),
            edge.add(1),
        ]
        is_repeat = both((latest >= self.first_edge[self._filling]) & (latest < edge), self.target[latest].eq(target))
        merged = seq(
            latest.set(self._latest_edge[target]),
            either(is_repeat, [self.probability.put(latest, self.probability[latest] + chance)], append),
        )
        return seq(self._fill_up_to(choice), target.set(number), merged if self._merge else seq(*append))
