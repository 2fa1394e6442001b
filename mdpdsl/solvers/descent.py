"""A large model, one strongly connected component after another, where it lies in memory.

Most components of most models are single states, or settle in a few sweeps. Those get their values and their proof
on the spot. The rest are copied out, many at a time.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl import progress
from mdpdsl.model.rows import Indices, Mask, Reals, Rows, run_members
from mdpdsl.native.kernels import kernel
from mdpdsl.native.threads import each_part
from mdpdsl.solvers.bellman import EVERY_STATE, Estimate, update
from mdpdsl.solvers.few_cycles import FEW_SWEEPS, MOST_SWEEPS, along_likely_edges, loopy, swept
from mdpdsl.solvers.graph import Components
from mdpdsl.solvers.local_proof import Proof, is_proved, own_bound
from mdpdsl.solvers.marching import SMALL_BLOCK
from mdpdsl.solvers.ordering import Order
from mdpdsl.solvers.problem import EPSILON, NEGLIGIBLE, Answer, Demand, Problem, Solver

_MOST_ROUNDS = 16
_MOST_SHARE = 0.7  # of the states, beyond which copying them out gains nothing
_STATES_AT_ONCE = 25_000


class _Work(NamedTuple):
    first: Indices  # this and the next two by component
    sweeps: NDArray[np.int16]  # the most to try in place
    is_hard: Mask  # whether it waits for nothing but to be copied out
    waiting: Indices


class Descent:
    """`endless` is what circling for ever without rewards is worth, and `general` solves any problem."""

    def __init__(
        self,
        problem: Problem,
        components: Components,
        demand: Demand,
        endless: float,
        general: Callable[[Problem], Solver],
    ) -> None:
        self._problem, self._components, self._demand, self._general = problem, components, demand, general
        # The errors of many components in a row add up.
        margin = max(demand.tolerance * 1e-6, 4 * EPSILON)
        self._proof = Proof(components.finished, np.empty(problem.n), margin, endless)
        self._places = np.arange(-1, -problem.n - 1, -1, dtype=np.int32)

    def answer(self) -> Answer | None:
        """None if the model is not of this kind."""
        problem, (_, order, first), error = self._problem, self._components, self._proof.error
        sizes, is_loopy = np.diff(first), loopy(problem.rows, self._components, SMALL_BLOCK)
        if sizes[is_loopy].max(initial=0) > _MOST_SHARE * problem.n:
            return None
        # One sweep shows whether a component is worth 0 throughout. Many are faster on a copy that lies in their order.
        sweeps = np.where(sizes > SMALL_BLOCK, is_loopy, np.int16(MOST_SWEEPS))
        work = _Work(first, sweeps, np.zeros(len(sizes), bool), np.arange(len(sizes), dtype=np.int32))
        estimate, n_waiting, rounds, revisited = Estimate.of(problem, self._demand.floor), len(sizes), 0, 0
        error[:] = math.inf  # until a state is done
        while n_waiting := _descend(problem, estimate, self._proof, work, n_waiting):
            rounds, revisited = rounds + 1, revisited + n_waiting
            progress.report(f"{n_waiting:,} components to go")
            waiting, asked = work.waiting[:n_waiting], self._demand.tighter(2 * rounds * (rounds + 1))
            is_last = rounds == _MOST_ROUNDS or revisited > 5 * problem.n
            batches = [waiting] if is_last else _batches(waiting[work.is_hard[waiting]], sizes, sweeps)
            tasks = [(order[run_members(first, batch)[0]], not sweeps[batch].any()) for batch in batches]
            if not self._solve_all_apart(estimate, tasks, asked):
                return None
        return Answer(estimate.values, problem.zeros(problem.n), error, estimate.policy)

    def _solve_all_apart(self, estimate: Estimate, tasks: list[tuple[Indices, bool]], demand: Demand) -> bool:
        """Small parts go side by side. A large one has threads of its own."""
        if any(len(states) > _MOST_SHARE * self._problem.n and not has_few_cycles for states, has_few_cycles in tasks):
            return False
        solve = partial(self._solve_apart, estimate, demand)
        small, large = ([t for t in tasks if (len(t[0]) > 3 * _STATES_AT_ONCE) == side] for side in (False, True))
        return all(each_part(solve, small)) and all(solve(*task) for task in large)

    def _solve_apart(self, estimate: Estimate, demand: Demand, states: Indices, has_few_cycles: bool) -> bool:
        """False if some value is infinite, which the states before it could not take over."""
        error = self._proof.error
        part, choices, exits = _part(self._problem, states, estimate.values, self._places)
        if has_few_cycles and (order := along_likely_edges(part.rows, len(states))) is not None:
            part, _, _, own = Order(part, order[:0], order, None).copied()
            states, choices = states[order[: len(states)]], choices if own is None else choices[own]
            del order, own
        answer = swept(part, demand, self._proof) if has_few_cycles else None
        if answer is None:
            solver = self._general(part)
            del part  # the solver has a copy in its own order
            answer = solver(demand)
        answer = answer.through(slice(len(states)), choices)
        if not np.isfinite(answer.values).all():
            return False
        own, loose = answer.error + np.abs(answer.residue), exits[error[exits] > NEGLIGIBLE / 1e6]
        inherited = error[exits].max(initial=0)
        if demand.floor <= NEGLIGIBLE and len(loose):
            # Where all payments have one sign, to scale the exits' values scales no value by more.
            with np.errstate(divide="ignore"):
                ratio = np.max(error[loose] / np.abs(estimate.values[loose]))
            inherited = np.fmin(inherited, ratio * (np.abs(answer.values) + own) + NEGLIGIBLE / 1e6)
        estimate.values[states], estimate.policy[states] = answer.values, answer.policy
        error[states] = (own + inherited) * (1 + 8 * EPSILON)
        return bool(np.isfinite(error[states]).all())


def _batches(components: Indices, sizes: Indices, sweeps: NDArray[np.int16]) -> list[Indices]:
    """Components that do not lead to each other, in groups of a size that takes little memory."""
    groups = []
    for own in (components[sweeps[components] == 0], components[sweeps[components] > 0]):
        groups += np.split(own, np.flatnonzero(np.diff(np.cumsum(sizes[own]) // _STATES_AT_ONCE)) + 1)
    return [group for group in groups if len(group)]


def _part(problem: Problem, states: Indices, values: Reals, places: Indices) -> tuple[Problem, Indices, Indices]:
    """These states as a problem, with an end for each value that they can leave for. Also their choices and exits.

    `places` holds `~s` for each state s, but while that state is being copied.
    """
    choices, first = run_members(problem.rows.first_choice, states)
    places[states] = np.arange(len(states), dtype=np.int32)
    rows = problem.rows.rebuilt(first, choices, places)
    places[states] = ~states
    leaving = np.flatnonzero(rows.target < 0)
    exits = ~rows.target[leaving]
    worths, which = np.unique(values[exits], return_inverse=True)
    rows.target[leaving] = len(states) + which
    rows = rows._replace(first_choice=np.pad(first, (0, len(worths)), "edge"))
    reward = problem.reward[choices] if problem.reward.any() else problem.zeros(len(choices))
    return problem._replace(rows=rows).paying(reward, np.pad(worths, (len(states), 0))), choices, exits


def _is_ready(rows: Rows, proof: Proof, low: int, high: int) -> bool:
    for i in range(low, high):
        s = proof.order[i]
        for e in range(rows.first_edge[rows.first_choice[s]], rows.first_edge[rows.first_choice[s + 1]]):
            if proof.error[rows.target[e]] == math.inf:
                return False
    return True


def _settles(problem: Problem, estimate: Estimate, proof: Proof, low: int, high: int, most: int) -> bool:
    sweeps, change, earlier, is_greedy = 0, math.inf, math.inf, True
    while change > proof.margin or not is_greedy:
        if sweeps == most or (sweeps % FEW_SWEEPS == 0 and change > earlier / 3):
            return False
        earlier = change if sweeps % FEW_SWEEPS == 0 else earlier
        is_greedy, sweeps, change = sweeps % 3 == 0 or not proof.margin < change < 0.1, sweeps + 1, 0.0
        for i in range(low, high):
            s = proof.order[i]
            change = max(change, update(problem, estimate, estimate.values, 0, EVERY_STATE, s, EVERY_STATE, is_greedy))
    return is_proved(problem, estimate, proof, low, high, 2 * sweeps + 2)


@kernel(passes=4)
def _descend(problem: Problem, estimate: Estimate, proof: Proof, work: _Work, n_waiting: int) -> int:
    """One pass over the waiting components, and how many it leaves."""
    order, error, n_left = proof.order, proof.error, 0
    for turn in range(n_waiting):
        component = work.waiting[turn]
        low, high = work.first[component], work.first[component + 1]
        s = order[low]
        if error[s] < math.inf:
            continue
        for i in range(low, high):
            error[order[i]] = 0.0
        is_ready, is_done = n_left == 0 or _is_ready(problem.rows, proof, low, high), False
        if is_ready and high - low == 1:
            update(problem, estimate, estimate.values, 0, EVERY_STATE, s, EVERY_STATE, True)
            error[s] = own_bound(problem, estimate, error, s, proof.endless, True)
            is_done = error[s] < math.inf
        elif is_ready:
            is_done = _settles(problem, estimate, proof, low, high, work.sweeps[component])
        if not is_done:
            work.waiting[n_left], work.is_hard[component] = component, is_ready
            n_left += 1
            for i in range(low, high):
                error[order[i]] = math.inf
    return n_left
