"""Learners of positions, which choose a move by looking ahead with the rules.

One keeps a table, as in the first chapter of Sutton and Barto, and the other a network, as TD-Gammon did.
"""

from typing import NamedTuple

import numpy as np

from mdpdsl.learning.environment import Behaviour, Environment, choice_of, first_state, outcome_of
from mdpdsl.learning.network import Network, descend, output
from mdpdsl.learning.runs import (
    LEFT,
    LENGTH,
    STATE,
    Budget,
    Learner,
    Run,
    begin_episode,
    end_episode,
    is_spent,
    note_step,
    progress_of,
)
from mdpdsl.learning.schedules import Schedule, at
from mdpdsl.model.rows import Mask, Reals, run_numbers, run_reduce
from mdpdsl.native.kernels import kernel


class Settings(NamedTuple):
    epsilon: Schedule
    step_size: Schedule
    trace_decay: float
    plies: int


class Judge(NamedTuple):
    """A position is worth `middle + spread * x`, with x from the table or, if it has units, from the network."""

    table: Reals
    net: Network
    middle: float
    spread: float
    is_given: Mask  # the states in which a given policy chooses


class SelfPlay(Learner):
    def __init__(
        self,
        env: Environment,
        budget: Budget,
        rng: np.random.Generator,
        settings: Settings,
        net: Network,
        given: Behaviour,
        is_given: Mask,
    ) -> None:
        super().__init__(env, budget, rng)
        results = np.concatenate([env.worth[env.stops], env.reward, [0]])
        low, high = float(results.min()), float(results.max())
        self._judge = Judge(np.zeros(env.n_states), net, (low + high) / 2, (high - low) / 2 or 1.0, is_given)
        self._settings, self._given = settings, given

    def _train(self, stop: Budget, uniforms: Reals, turns: int) -> int:
        play = _play.costing(min(self.budget.steps, 10 * self.budget.episodes) * (50 + 100 * self._judge.net.n_hidden))
        return play(self.env, self._settings, self._judge, self._given, self.run, self.budget, stop, uniforms, turns)

    def state_values(self) -> Reals:
        values = np.empty(self.env.n_states)
        _judge_all.costing(len(values) * (1 + 10 * self._judge.net.n_hidden))(self.env, self._judge, values)
        return values

    def win_estimates(self) -> Reals:
        """From 0 for the first player's worst result to 1 for the best, if that player wants more."""
        return (self.state_values() - self._judge.middle) / (2 * self._judge.spread) + 0.5

    def q_values(self) -> Reals:
        env, values = self.env, self.state_values()
        q = np.empty(env.n_choices)
        _look_ahead(env, values, q)
        # A state with one choice, such as a roll of the dice, is looked through and is no ply.
        for among in [np.ones(env.n_states, bool), np.diff(env.first_choice) == 1] * (self._settings.plies - 1):
            best = env.sign * run_reduce(np.maximum, env.sign[run_numbers(env.first_choice)] * q, env.first_choice, 0)
            values = np.where(among & ~env.stops, best, values)
            _look_ahead(env, values, q)
        return q[None, :]


def _value(env: Environment, judge: Judge, s: int) -> float:
    if env.stops[s]:
        return env.worth[s]  # type: ignore[no-any-return]
    return judge.middle + judge.spread * (output(judge.net, s) if judge.net.n_hidden else judge.table[s])


def _share(env: Environment, choice: int, outcome: int) -> float:
    before = env.cumulative[outcome - 1] if outcome > env.first_outcome[choice] else 0.0
    return env.cumulative[outcome] - before  # type: ignore[no-any-return]


@kernel()
def _judge_all(env: Environment, judge: Judge, values: Reals) -> None:
    for s in range(env.n_states):
        values[s] = _value(env, judge, s)


@kernel()
def _look_ahead(env: Environment, values: Reals, q: Reals) -> None:
    for c in range(env.n_choices):
        q[c] = 0.0
        for o in range(env.first_outcome[c], env.first_outcome[c + 1]):
            q[c] += _share(env, c, o) * (env.reward[o] + env.discount * values[env.target[o]])


def _greedy(env: Environment, judge: Judge, s: int, u: float) -> int:
    """The move that looks best one ply ahead. The search begins at a random move, which settles ties."""
    first, n = env.first_choice[s], env.first_choice[s + 1] - env.first_choice[s]
    best, best_q = first, 0.0
    for i in range(n if n > 1 else 0):
        c, q = first + (i + int(u * n)) % n, 0.0
        for o in range(env.first_outcome[c], env.first_outcome[c + 1]):
            q += _share(env, c, o) * (env.reward[o] + env.discount * _value(env, judge, env.target[o]))
        if i == 0 or env.sign[s] * q > best_q:
            best, best_q = c, env.sign[s] * q
    return best  # type: ignore[no-any-return]


def _learn_from_game(env: Environment, settings: Settings, judge: Judge, run: Run, ahead: float, rate: float) -> None:
    """TD(lambda), as a step towards each position's lambda-return. An exploratory move cuts the trace."""
    for t in range(run.counts[LENGTH] - 1, -1, -1):
        value = _value(env, judge, run.entries[t])
        goal = value if run.marks[t] else run.rewards[t] + env.discount * ahead
        descend(judge.net, run.entries[t], rate * min(max((goal - value) / judge.spread, -2.0), 2.0))
        ahead = value + settings.trace_decay * (goal - value)


@kernel()
def _play(
    env: Environment,
    settings: Settings,
    judge: Judge,
    given: Behaviour,
    run: Run,
    budget: Budget,
    stop: Budget,
    uniforms: Reals,
    turns: int,
) -> int:
    counts = run.counts
    for turn in range(turns):
        if is_spent(run, stop):
            return turn
        u, v, w = uniforms[3 * turn], uniforms[3 * turn + 1], uniforms[3 * turn + 2]
        s, progress = counts[STATE], progress_of(run, budget)
        if s < 0:
            begin_episode(run, first_state(env, v), env.horizon, False)
        else:
            n = env.first_choice[s + 1] - env.first_choice[s]
            explores = n > 1 and not judge.is_given[s] and w < at(settings.epsilon, progress)
            if judge.is_given[s]:
                choice = choice_of(env, given, s, counts[LEFT], u)
            else:
                choice = env.first_choice[s] + int(u * n) if explores else _greedy(env, judge, s, u)
            outcome = outcome_of(env, choice, v)
            note_step(env, run, s, env.reward[outcome], explores)
            counts[STATE] = env.target[outcome]
            if not explores and not judge.net.n_hidden:
                goal = env.reward[outcome] + env.discount * _value(env, judge, counts[STATE])
                judge.table[s] += at(settings.step_size, progress) * (goal - _value(env, judge, s)) / judge.spread
        s = counts[STATE]
        is_over = env.stops[s] or counts[LEFT] == 0
        if is_over or counts[LENGTH] == budget.length:
            if judge.net.n_hidden:
                last = env.worth[s] if is_over else _value(env, judge, s)
                _learn_from_game(env, settings, judge, run, last, at(settings.step_size, progress))
            end_episode(run, env.worth[s] if is_over else 0.0, False)
    return turns
