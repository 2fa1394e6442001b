"""Learners with a table, on one loop. They see the states, their choices and what happens, and no probability."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpdsl.learning.environment import Behaviour, Environment, choice_of, first_state, outcome_of
from mdpdsl.learning.runs import (
    ALL_EPISODES,
    CHOICE,
    GAIN,
    IS_RESTART,
    LEFT,
    LENGTH,
    RESTART_STEPS,
    SEEN,
    STATE,
    STEPS,
    USUAL_LENGTH,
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
from mdpdsl.model.rows import Indices, Mask, Reals
from mdpdsl.native.kernels import kernel

Q_LEARNING, SARSA, EXPECTED_SARSA, DOUBLE_Q, MONTE_CARLO, PREDICTION = range(6)
EPSILON_GREEDY, SOFTMAX, RELATIVE_SOFTMAX = range(3)
_UNTRIED, _VARIED = -1, -2
_RESTART_LENGTH = 16
_TOLL = 0.002
_FADED = 1e-4  # an eligibility below this is dropped


class Settings(NamedTuple):
    algorithm: int
    exploration: int
    randomness: Schedule  # epsilon, or the temperature
    step_size: Schedule
    memory: Schedule  # in episodes. With m steps of it, an entry's n-th update has the step size m / (m + n - 1)
    trace_decay: float
    restarts: float
    caution: float  # 0, or signed as the objective is
    trusts_repeats: bool
    averages: bool  # whether the step size is 1/n
    fills_every_step: bool
    is_average: bool


class Tables(NamedTuple):
    """Entries are by choice, or for prediction by state; with a horizon, there is a row for each step left."""

    q: Reals
    other: Reals  # double Q-learning's second table
    noise: Reals  # the usual size of an entry's temporal difference
    visits: NDArray[np.int64]
    latest: NDArray[np.int64]  # the episode, from 1, that last visited an entry
    only_outcome: Indices  # by choice: the one outcome that it has had so far, or _UNTRIED or _VARIED
    row: int  # entries from one row to the next, or 0
    seen: Indices  # the states so far, in order of first sight
    is_seen: Mask
    chances: Reals  # of the choices of the state in hand
    is_given: Mask  # the states in which a given policy chooses


class Tabular(Learner):
    def __init__(
        self,
        env: Environment,
        budget: Budget,
        rng: np.random.Generator,
        settings: Settings,
        given: Behaviour,
        is_given: Mask,
    ) -> None:
        super().__init__(env, budget, rng)
        self._settings, self._given, self._rows = settings, given, max(env.horizon, 1)
        row = env.n_states if settings.algorithm == PREDICTION else env.n_choices
        size, n = self._rows * row, env.n_states
        self._tables = Tables(
            q=np.zeros(size),
            other=np.zeros(size),
            noise=np.zeros(size),
            visits=np.zeros(size, np.int64),
            latest=np.zeros(size, np.int64),
            only_outcome=np.full(env.n_choices, _UNTRIED, np.int32),
            row=row * (env.horizon > 0),
            seen=np.zeros(n, np.int32),
            is_seen=np.zeros(n, bool),
            chances=np.zeros(np.diff(env.first_choice).max()),
            is_given=is_given,
        )

    def _train(self, stop: Budget, uniforms: Reals, turns: int) -> int:
        # All the turns to come count towards whether to go native, and not just this batch's.
        learn = _learn.costing(30 * min(self.budget.steps, 10 * self.budget.episodes))
        return learn(self.env, self._settings, self._tables, self._given, self.run, self.budget, stop, uniforms, turns)

    def q_values(self) -> Reals:
        tables = self._tables
        values = (tables.q + tables.other) / 2 if self._settings.algorithm == DOUBLE_Q else tables.q
        return np.where(tables.visits > 0, values, np.nan).reshape(self._rows, -1)

    def state_values(self) -> Reals:
        if self._settings.algorithm != PREDICTION:
            return super().state_values()
        return np.where(self.env.stops, self.env.worth, self.q_values()[-1])


def _best(env: Environment, values: Reals, s: int, base: int) -> int:
    best = base + env.first_choice[s]
    for entry in range(best + 1, base + env.first_choice[s + 1]):
        if env.sign[s] * values[entry] > env.sign[s] * values[best]:
            best = entry
    return best  # type: ignore[no-any-return]


def _explore(env: Environment, settings: Settings, tables: Tables, s: int, base: int, progress: float, u: float) -> int:
    """Leave the probability of each choice in `chances`, and draw one."""
    first, n, chances = env.first_choice[s], env.first_choice[s + 1] - env.first_choice[s], tables.chances
    top, bottom, ties = -math.inf, math.inf, 0
    for i in range(n):
        chances[i] = env.sign[s] * tables.q[base + first + i]
        if settings.algorithm == DOUBLE_Q:
            chances[i] = (chances[i] + env.sign[s] * tables.other[base + first + i]) / 2
        ties = 1 if chances[i] > top else ties + (chances[i] == top)
        top, bottom = max(top, chances[i]), min(bottom, chances[i])
    randomness = at(settings.randomness, progress)
    temperature = randomness * (top - bottom if settings.exploration == RELATIVE_SOFTMAX else 1.0)
    if settings.exploration == EPSILON_GREEDY or not temperature > 0:
        epsilon = randomness if settings.exploration == EPSILON_GREEDY else 0.0
        each, bonus = epsilon / n, (1 - epsilon) / max(ties, 1)
        for i in range(n):
            chances[i] = each + bonus * (chances[i] == top)
    else:
        total = 0.0
        for i in range(n):
            chances[i] = math.exp((chances[i] - top) / temperature)
            total += chances[i]
        for i in range(n):
            chances[i] /= total
    drawn = 0
    for i in range(n - 1):
        u -= chances[i]
        drawn += u >= 0
    return first + drawn  # type: ignore[no-any-return]


def _ahead(
    env: Environment, settings: Settings, tables: Tables, s: int, base: int, choice: int, swapped: bool
) -> float:
    """What state s is taken to be worth, now that `choice` is to be made there."""
    algorithm, value = settings.algorithm, 0.0
    updated, other = (tables.other, tables.q) if swapped else (tables.q, tables.other)
    if algorithm == PREDICTION:
        value = tables.q[base + s]
    elif algorithm == DOUBLE_Q:
        value = other[base + choice if tables.is_given[s] else _best(env, updated, s, base)]
    elif algorithm == SARSA or algorithm == MONTE_CARLO or tables.is_given[s]:  # noqa: SIM109
        value = tables.q[base + choice]
    elif algorithm == Q_LEARNING:
        value = tables.q[_best(env, tables.q, s, base)]
    else:
        for c in range(env.first_choice[s], env.first_choice[s + 1]):
            value += tables.chances[c - env.first_choice[s]] * tables.q[base + c]
    return value


def _rate(settings: Settings, tables: Tables, run: Run, entry: int, progress: float) -> float:
    memory = 1.0 if settings.averages else at(settings.memory, progress) * max(run.sums[USUAL_LENGTH], 10.0)
    return at(settings.step_size, progress) * (memory / (memory + tables.visits[entry] - 1) if memory > 0 else 1.0)


def _move(
    settings: Settings, tables: Tables, values: Reals, entry: int, rate: float, reward: float, ahead: float
) -> float:
    """Move an entry towards `reward + ahead`, and return the difference that there was.

    An action that has always had the same outcome has no noise to average, and moves all the way.
    Undiscounted, idling ties with progress, and the least noise makes it win. So a step that pays nothing is
    marked down by the noise in its entry and by a slight toll, which both fade with the step size.
    """
    surprise: float = reward + ahead - values[entry]
    is_sure = settings.trusts_repeats and tables.only_outcome[entry % tables.row if tables.row else entry] >= 0
    if settings.caution != 0 and reward == 0:
        tables.noise[entry] += rate * (abs(surprise) - tables.noise[entry])
        surprise -= settings.caution * math.sqrt(rate) * (tables.noise[entry] * (not is_sure) + _TOLL * abs(ahead))
    values[entry] += surprise if is_sure else rate * surprise
    return surprise


def _update(
    env: Environment, settings: Settings, tables: Tables, run: Run, ahead: float, swapped: bool, progress: float
) -> None:
    """One temporal difference, shared among the episode's earlier entries by their eligibility."""
    t, values = run.counts[LENGTH] - 1, tables.other if swapped else tables.q
    tables.visits[run.entries[t]] += 1
    rate = _rate(settings, tables, run, run.entries[t], progress)
    surprise = _move(settings, tables, values, run.entries[t], rate, run.rewards[t], ahead - run.sums[GAIN])
    if settings.is_average:
        run.sums[GAIN] += 0.1 * rate * surprise
    eligibility = env.discount * settings.trace_decay
    while t > 0 and eligibility > _FADED:
        t -= 1
        values[run.entries[t]] += _rate(settings, tables, run, run.entries[t], progress) * eligibility * surprise
        eligibility *= env.discount * settings.trace_decay


def _update_every_step(env: Environment, settings: Settings, tables: Tables, run: Run, s: int, progress: float) -> None:
    """What a step leads to does not depend on the steps left, so Q-learning can use it for every row."""
    t = run.counts[LENGTH] - 1
    choice = run.entries[t] % tables.row
    for row in range(env.horizon):
        entry = row * tables.row + choice
        tables.visits[entry] += 1
        ahead = env.worth[s] if row == 0 or env.stops[s] else tables.q[_best(env, tables.q, s, (row - 1) * tables.row)]
        _move(
            settings,
            tables,
            tables.q,
            entry,
            _rate(settings, tables, run, entry, progress),
            run.rewards[t],
            env.discount * ahead,
        )


def _update_from_returns(
    env: Environment, settings: Settings, tables: Tables, run: Run, ahead: float, progress: float
) -> None:
    """First-visit Monte Carlo. An episode that was cut off ends on the present estimate."""
    for t in range(run.counts[LENGTH] - 1, -1, -1):
        entry = run.entries[t]
        if run.marks[t]:
            tables.visits[entry] += 1
            _move(
                settings, tables, tables.q, entry, _rate(settings, tables, run, entry, progress), run.rewards[t], ahead
            )
        ahead = env.discount * (run.rewards[t] + ahead)


@kernel()
def _learn(
    env: Environment,
    settings: Settings,
    tables: Tables,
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
        s, progress, reward = counts[STATE], progress_of(run, budget), 0.0
        if s >= 0:
            entry = tables.row * (counts[LEFT] - 1) + (s if settings.algorithm == PREDICTION else counts[CHOICE])
            outcome = outcome_of(env, counts[CHOICE], v)
            before = tables.only_outcome[counts[CHOICE]]
            if before != outcome:
                tables.only_outcome[counts[CHOICE]] = outcome if before == _UNTRIED else _VARIED
            s, reward = env.target[outcome], env.reward[outcome]
            note_step(env, run, entry, reward, tables.latest[entry] <= counts[ALL_EPISODES])
            if settings.algorithm == MONTE_CARLO:
                tables.latest[entry] = counts[ALL_EPISODES] + 1
        elif counts[RESTART_STEPS] < settings.restarts * counts[STEPS]:
            s = tables.seen[int(v * counts[SEEN])]
            begin_episode(run, s, min(env.horizon, 1 + int(w * env.horizon)), True)
        else:
            s = first_state(env, v)
            begin_episode(run, s, env.horizon, False)
        is_over, swapped = env.stops[s] or counts[LEFT] == 0, settings.algorithm == DOUBLE_Q and w < 0.5
        ahead = env.discount * env.worth[s]
        if not is_over:
            if not tables.is_seen[s]:
                tables.is_seen[s], tables.seen[counts[SEEN]] = True, s
                counts[SEEN] += 1
            base = tables.row * (counts[LEFT] - 1)
            if tables.is_given[s]:
                choice = choice_of(env, given, s, counts[LEFT], u)
            else:
                choice = _explore(env, settings, tables, s, base, progress, u)
            counts[STATE], counts[CHOICE] = s, choice
            ahead = env.discount * _ahead(env, settings, tables, s, base, choice, swapped)
        if counts[LENGTH] > 0 and settings.fills_every_step:
            _update_every_step(env, settings, tables, run, s, progress)
        elif counts[LENGTH] > 0 and settings.algorithm != MONTE_CARLO:
            _update(env, settings, tables, run, ahead, swapped, progress)
        is_brief = counts[IS_RESTART] and settings.algorithm != MONTE_CARLO and settings.trace_decay == 0
        if is_over or counts[LENGTH] == budget.length or (is_brief and counts[LENGTH] == _RESTART_LENGTH):
            if settings.algorithm == MONTE_CARLO:
                _update_from_returns(env, settings, tables, run, ahead, progress)
            end_episode(run, env.worth[s] if is_over else 0.0, settings.is_average)
    return turns
