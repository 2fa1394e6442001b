"""A model as something to draw episodes from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mdpdsl.diagnostics import CallError, SpecError
from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Indices, Mask, Reals, where
from mdpdsl.native.kernels import kernel

NO_HORIZON = -1
UNIFORMS_PER_TURN = 3
MOST_TABLE = 200_000_000  # entries of a table by step and choice
_MOST_OUTCOMES = 500_000_000
_LONGEST_BATCH = 1 << 16


class Environment(NamedTuple):
    """Rewards are the spec's own, except that a probability pays nothing but a worth of 1 in its goal."""

    first_choice: Indices
    first_outcome: Indices
    target: Indices
    cumulative: Reals  # the probability of an outcome and of those before it in its choice
    reward: Reals
    stops: Mask
    worth: Reals  # of a state where the episode stops, and otherwise when the horizon runs out
    sign: Reals  # 1 where the player to move wants more, and -1 where less
    starts: Indices
    start_cumulative: Reals
    n_starts: int
    n_states: int
    n_choices: int
    discount: float
    horizon: int


def environment_of(mdp: MDP) -> Environment:
    if mdp.reward.dtype == object:
        raise CallError.of("episodes are drawn in floats", help="load the model without `exact`")
    if mdp.outcome_source and mdp.most_outcomes > _MOST_OUTCOMES:
        raise SpecError.of(
            f"the model has more than {_MOST_OUTCOMES:,} outcomes to draw from", help="make its draws smaller"
        )
    first, target, probability, reward = mdp.outcomes(np.arange(mdp.n_states, dtype=np.int32))
    stops, worth, starts = mdp.terminal, mdp.worth, where(mdp.start > 0)
    if mdp.objective.measure == "probability" and mdp.goal is not None:
        stops, worth, reward = stops | mdp.goal, mdp.goal.astype(float), np.zeros(len(reward))
    elif mdp.objective.measure == "average":
        worth = np.zeros(mdp.n_states)
    elif mdp.horizon is not None and mdp.final_worth is not None:
        worth = np.where(stops, worth, mdp.final_worth)
    sign = mdp.objective.sign * np.where(mdp.opponent_states, -1.0, 1.0)
    return Environment(
        first_choice=mdp.rows.first_choice,
        first_outcome=first,
        target=target,
        cumulative=running_sums(probability, first),
        reward=reward,
        stops=stops,
        worth=worth,
        sign=sign,
        starts=starts,
        start_cumulative=np.cumsum(mdp.start[starts]),
        n_starts=len(starts),
        n_states=mdp.n_states,
        n_choices=mdp.n_choices,
        discount=mdp.discount,
        horizon=NO_HORIZON if mdp.horizon is None else mdp.horizon,
    )


class Behaviour(NamedTuple):
    """A policy to draw from: running sums by choice, for every step alike or for 1 step left, 2, and so on."""

    cumulative: Reals
    stride: int  # from one step's sums to the next's

    @classmethod
    def of(cls, mdp: MDP, schedule: list[Reals]) -> "Behaviour":
        sums = [running_sums(weights, mdp.rows.first_choice) for weights in schedule]
        return cls(np.concatenate(sums), mdp.n_choices * (len(schedule) > 1))


def pick(cumulative: Reals, low: int, high: int, u: float) -> int:
    """The first index from `low` whose running sum exceeds the share u of the last."""
    wanted, high = u * cumulative[high - 1], high - 1
    while low < high:
        middle = (low + high) >> 1
        if cumulative[middle] > wanted:
            high = middle
        else:
            low = middle + 1
    return low


def first_state(env: Environment, u: float) -> int:
    state: int = env.starts[pick(env.start_cumulative, 0, env.n_starts, u)]
    return state


def outcome_of(env: Environment, choice: int, u: float) -> int:
    return pick(env.cumulative, env.first_outcome[choice], env.first_outcome[choice + 1], u)


def choice_of(env: Environment, behaviour: Behaviour, s: int, left: int, u: float) -> int:
    base = behaviour.stride * (left - 1)
    return pick(behaviour.cumulative, base + env.first_choice[s], base + env.first_choice[s + 1], u) - base


def batches(rng: np.random.Generator) -> Iterator[tuple[Reals, int]]:
    """Uniform numbers, and the turns that they are enough for. Batches grow, so a short run stays in plain Python."""
    turns = 256
    while True:
        yield rng.random(turns * UNIFORMS_PER_TURN), turns
        turns = min(2 * turns, _LONGEST_BATCH)


def whole(value: Any, name: str) -> int | None:
    """A count, which may be written as `1e4`."""
    if value is not None and not (isinstance(value, int | float | np.number) and float(value).is_integer()):
        raise CallError.of(f"`{name}` must be a whole number, but it is {value!r}")
    return None if value is None else int(value)


def generators(seed: int | None, n: int) -> list[np.random.Generator]:
    """Independent streams. Each depends on the seed and its own number alone."""
    seed = whole(seed, "seed")
    if seed is not None and seed < 0:
        raise CallError.of(f"the seed must be 0 or more, but it is {seed}")
    return [np.random.default_rng(child) for child in np.random.SeedSequence(seed).spawn(n)]


def running_sums(values: Reals, first: Indices) -> Reals:
    sums = np.array(values, float)
    _accumulate(sums, first, len(first) - 1)
    return sums


@kernel()
def _accumulate(sums: Reals, first: Indices, n: int) -> None:
    for run in range(n):
        for i in range(first[run] + 1, first[run + 1]):
            sums[i] += sums[i - 1]
