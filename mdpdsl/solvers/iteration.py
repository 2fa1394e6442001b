"""Policy iteration that evaluates each policy by whatever is cheapest for the model at hand.

Every choice between ways is made by the work spent, counted in edges, so a result never depends on timing.
"""

import math
import zlib
from collections import deque
from collections.abc import Callable
from functools import cached_property

import numpy as np

from mdpdsl import progress
from mdpdsl.model.rows import Indices, Reals
from mdpdsl.solvers import bellman, elimination
from mdpdsl.solvers.bellman import Estimate
from mdpdsl.solvers.chain import Sweeper, chain_of
from mdpdsl.solvers.fronts import WORK_PER_STATE, Fronts, likely_work
from mdpdsl.solvers.graph import Graph
from mdpdsl.solvers.marching import FINER, Marched, Windows, march, one_window, windows_of
from mdpdsl.solvers.problem import OutOfReach, Problem

_FEWEST_SWEEPS, _MOST_SWEEPS = 6, 240  # in a round
_SHORTEST, _LONGEST = 4, 18  # rounds of sweeps for one policy
# In roundings: how far a direct solve may be off, which a switch must exceed, and what shows a policy to be worse.
_SOLVE_ERROR, _WORSE = 32, 10**7
_STEERING = 20  # the work of extrapolating, for each sampled state and pair of rounds
_SWEEPS_AT_ONCE = 10
_FEW_STATES = 200
_CHEAP = 60_000  # steps of elimination that cost less than any other way
_LEAST_FOR_FRONTS, _LIKELY_POLICIES = 10_000_000, 3
_MOST_IDLE_WORK, _IDLE_SWEEPS = 20_000_000_000, 20_000
_BEYOND_FLOATS = 5_000_000  # steps of elimination in decimals or fractions


class Effort:
    """The work spent on one model's transitions so far, and what it has shown about the direct methods."""

    def __init__(self) -> None:
        self.work = 0
        self.next_elimination = 0
        self.work_of_fronts = 0.0  # until there is an estimate
        self.is_eager = False  # whether to solve outright wherever that is feasible, and not just where it pays


class Iteration:
    """For a problem in sweep order, in which a policy that never ends loses without bound.

    `blocks` are the bounds of its strongly connected components.
    """

    def __init__(self, problem: Problem, blocks: Indices, floor: Reals, effort: Effort | None = None) -> None:
        self.problem, self.blocks, self.effort = problem, blocks, effort or Effort()
        self.estimate = Estimate.of(problem, floor)
        self.change = math.inf  # in the last sweep; 0 once floats can do no better
        self.rounds = 0
        self.polishes = True  # whether exact evaluations go on until no state switches
        self.is_direct = False  # whether the last policy was solved for outright
        self._has_marched = False  # whether a march from scratch settled every window
        self._windows: Windows | None = None  # for as long as marching pays
        self._is_steady = False  # whether the last sweep left nearly all of the policy as it was
        self._spare_work = 0
        self._history = deque[tuple[int, float]](maxlen=5)  # the work and the change before each round
        self._tried: set[int] = set()
        self._last_solved: tuple[Reals, Indices] | None = None
        self._length, self._sweeps, self._change_before = _SHORTEST, _FEWEST_SWEEPS, math.inf
        self._best_change, self._best_work = math.inf, self.effort.work

    def run(self, enough: float, gives_up: Callable[[], bool] = lambda: False) -> bool:
        """Go on until no sweep changes a value by more than `enough`, relatively. False if that is out of reach."""
        if self.rounds == 0:
            self._begin(enough)
        while self.change > enough:
            if gives_up() or self._is_hopeless() or not self._step(enough):
                return False
            self.rounds += 1
            progress.report(f"round {self.rounds:,}, change {self.change:.0e}")
        return True

    def successor(self, problem: Problem, floor: Reals) -> "Iteration":
        """For other rewards on the same transitions. It does what worked here."""
        other = Iteration(problem, self.blocks, floor, self.effort)
        if not self._has_marched:
            other.begin_with(self.estimate.policy)
        return other

    def turn_direct(self) -> bool:
        """Go on by exact evaluations if at all feasible. False if that was tried already."""
        if self.is_direct or self.effort.is_eager:
            return False
        self.effort.is_eager, self.effort.next_elimination = True, 0
        self._windows, self._has_marched, self.change = None, False, math.inf
        return True

    def begin_with(self, policy: Indices) -> None:
        self.estimate.policy[:], self.rounds = policy, 1

    def resume(self, marched: Marched) -> None:
        self.estimate, self._windows, self.rounds = marched.estimate, marched.windows, 1
        self._take_stock(marched, fresh=True)

    def _begin(self, enough: float) -> None:
        problem, self.rounds = self.problem, 1
        windows = windows_of(problem.rows, self.blocks) if problem.is_float and problem.n > _FEW_STATES else None
        if windows and windows.settle_most():
            self._windows = windows
            self._march(windows, enough, fresh=True)
        else:
            self._guess()

    def _guess(self) -> None:
        self.effort.work += march(self.problem, self.estimate, one_window(self.problem.n), 1.0, fresh=True)[1]

    def _march(self, windows: Windows, enough: float, fresh: bool) -> None:
        change, visited = march(self.problem, self.estimate, windows, enough * FINER, fresh)
        self._take_stock(Marched(self.estimate, windows, enough, change, visited), fresh)

    def _take_stock(self, marched: Marched, fresh: bool) -> None:
        before, (_, windows, enough, self.change, visited) = self.change, marched
        self.effort.work += 2 * visited
        settled = self.change <= enough
        self._has_marched |= fresh and settled
        if windows.overlap():
            self.change = bellman.improve(self.problem, self.estimate)
        if not settled or self.change > max(enough, min(before, 1) / 30):
            self._windows = None

    def _is_hopeless(self) -> bool:
        """Whether the change has not halved in a long time, and in three quarters of all the work."""
        problem, work = self.problem, self.effort.work
        if self.change < self._best_change / 2:
            self._best_change, self._best_work = self.change, work
        if self.is_direct:
            return self.rounds > 1000 + 10 * problem.n
        patience = max(min(_MOST_IDLE_WORK, 50 * _IDLE_SWEEPS * problem.rows.n_edges), _IDLE_SWEEPS * problem.n)
        return work > max(4 * self._best_work, patience)

    def _step(self, enough: float) -> bool:
        if self._windows:
            self._march(self._windows, enough, fresh=False)
            return True
        self._history.append((self.effort.work, self.change))
        values = self._solved_outright(enough)
        self.is_direct = values is not None
        if values is None and self.problem.is_float:
            self._last_solved = None
            values = self._swept(enough)
        if values is None or (self.problem.is_float and not np.isfinite(values).all()):
            return False
        if self.is_direct and not self._improves_on_last(values):
            return True
        np.copyto(self.estimate.values, values, where=self.estimate.policy >= 0)
        before = self.estimate.policy.copy()
        self._improve()
        self.effort.work += 2 * self.problem.rows.n_edges + 20_000
        switches = np.count_nonzero(before != self.estimate.policy)
        if switches and self._spare_work:
            self._look_further()
        self._is_steady = bool(200 * switches < self.problem.n)
        is_near = self.effort.work_of_fronts and self.change < 30 * enough * self.problem.leak
        if self.is_direct and ((self.polishes and not is_near) or not switches):
            # One more exact evaluation leaves only rounding, and costs little unless it takes fronts.
            self.change = max(self.change, 2 * enough, 1e-300) if switches else 0.0
        return True

    def _look_further(self) -> None:
        """A front of switches moves a step for each sweep, and a sweep costs far less than the next factorisation."""
        problem, policy = self.problem._replace(epsilon=self.problem.epsilon * _SOLVE_ERROR), self.estimate.policy
        for _ in range(self._spare_work // (_SWEEPS_AT_ONCE * 2 * problem.rows.n_edges)):
            before = policy.copy()
            for sweep in range(_SWEEPS_AT_ONCE):
                bellman.improve(problem, self.estimate, upwards=sweep % 2 == 0)
            if np.array_equal(before, policy):
                break
        self._spare_work = 0

    def _improves_on_last(self, values: Reals) -> bool:
        """True switches raise some value and lower none. If these were only rounding, they are taken back."""
        estimate, last = self.estimate, self._last_solved
        self._last_solved = values, estimate.policy.copy()
        if last is None or not self.problem.epsilon:
            return True
        gain, scale = values - last[0], np.maximum(np.abs(last[0]), estimate.floor)
        fingerprint = zlib.crc32(estimate.policy.data)
        is_new = fingerprint not in self._tried
        self._tried.add(fingerprint)
        if is_new and np.any(gain > 0) and not np.any(gain < -(_WORSE * self.problem.epsilon) * (scale + scale.mean())):
            return True
        self._last_solved, self.change = last, 0.0
        np.copyto(estimate.values, last[0], where=last[1] >= 0)
        estimate.policy[:] = last[1]
        return False

    def _improve(self) -> None:
        # Now and then a sweep goes the other way, for news that travels against the order.
        problem = self.problem._replace(epsilon=self.problem.epsilon * (_SOLVE_ERROR if self.is_direct else 1))
        self.change = bellman.improve(problem, self.estimate, upwards=self.rounds % 3 != 0)

    def _swept(self, enough: float) -> Reals:
        sweeper, (values, _, floor, _) = Sweeper.of(self.problem, self.estimate.policy), self.estimate
        # Where a step gains little, a few slow modes are to blame, and a longer memory finds them.
        is_slow = self._change_before / 4 < self.change < math.inf and (self._is_steady or self.rounds > 10)
        if is_slow and self._length >= _LONGEST // 2:
            # A memory that is wiped for each policy can stagnate, and longer rounds leave it fewer modes to find.
            self._sweeps = min(self._sweeps + _FEWEST_SWEEPS // 2, _MOST_SWEEPS)
        self._length = (
            min(self._length + 2, _LONGEST) if is_slow else max(self._length - (self.rounds % 4 == 0), _SHORTEST)
        )
        self._change_before = self.change
        values, sweeps = sweeper.converge(values, floor, enough / 100, self._length, self._sweeps)
        self.effort.work += (sweeps + 4) * (sweeper.work + 5000) + _STEERING * sweeper.sampled * (
            sweeps // self._sweeps
        ) ** 2
        return values

    def _solved_outright(self, enough: float) -> Reals | None:
        values = self._eliminated()
        return self._factorised(enough) if values is None and self.problem.is_float else values

    def _eliminated(self) -> Reals | None:
        """Elimination is tried again each time that the work has grown fourfold, with a share of that work."""
        problem, effort = self.problem, self.effort
        if problem.is_float and effort.work < effort.next_elimination:
            return None
        size = problem.n + problem.policy_edges
        most = max(2 * size + _CHEAP, effort.work // 40) if problem.is_float else _BEYOND_FLOATS
        for _ in range(2):
            values, steps = elimination.eliminate(chain_of(problem, self.estimate.policy), 2 * size + _CHEAP, most)
            if steps >= 0:
                effort.work += 5 * steps + 20 * size
                return values
            if steps == elimination.TOO_COSTLY and not problem.is_float:
                raise OutOfReach
            if steps == elimination.TOO_COSTLY or not self._make_proper():
                break
        effort.next_elimination = 4 * effort.work + 1000 * size
        return None

    def _work_to_go(self, enough: float) -> float:
        """For sweeps: if the change goes on falling as it has in the last rounds, or as the discount makes sure."""
        problem, (work_then, then), (work_now, now) = self.problem, self._history[0], self._history[-1]
        if self.is_direct or self.effort.is_eager:
            return math.inf
        most = _LIKELY_POLICIES * 3 * (problem.n + problem.policy_edges) / problem.leak if problem.leak else math.inf
        if not 0 < now < then < math.inf:
            return most
        return min(most, (work_now - work_then) * math.log(now / max(enough, 1e-16)) / math.log(then / now))

    def _factorised(self, enough: float) -> Reals | None:
        """Fronts take over once sweeps have cost as much as they do, unless those are nearly there."""
        problem, effort = self.problem, self.effort
        spent, to_go = max(effort.work, _MOST_IDLE_WORK * effort.is_eager), self._work_to_go(enough) / _LIKELY_POLICIES
        cost = max(_LEAST_FOR_FRONTS + WORK_PER_STATE * problem.n, effort.work_of_fronts)
        if min(spent, to_go) < cost:
            return None
        if not effort.work_of_fronts:
            effort.work_of_fronts = likely_work(chain_of(problem, self.estimate.policy))
            return self._factorised(enough)
        self._make_proper()
        fronts = Fronts.of(chain_of(problem, self.estimate.policy))
        effort.work_of_fronts = fronts.work + WORK_PER_STATE * problem.n if fronts else math.inf
        if fronts is None or min(2 * spent, to_go) < fronts.work:
            return None
        effort.work += int(effort.work_of_fronts)
        self._spare_work = int(effort.work_of_fronts) // 2 * (type(self) is Iteration)
        effort.next_elimination = 100 * effort.work
        values = fronts.values()
        if values is None:
            effort.work_of_fronts = math.inf
        return values

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.problem.rows)

    def _make_proper(self) -> bool:
        """Send the states that the policy never brings to an end towards those that it does. False if it has none."""
        if self.problem.leak > 0:
            return False
        before = self.estimate.policy.copy()
        self.estimate.policy[:] = self._graph.repaired(before, self.problem.ends)
        return not np.array_equal(before, self.estimate.policy)
