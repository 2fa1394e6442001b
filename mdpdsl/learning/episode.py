"""One episode, a step at a time, for a person or an outside agent."""

from typing import NamedTuple

import numpy as np

from mdpdsl.learning.environment import Behaviour, Environment, choice_of, first_state, outcome_of
from mdpdsl.native.kernels import as_plain


class Move(NamedTuple):
    choice: int
    reward: float
    gain: float  # the reward, and the discounted worth of the state if the episode ends there


class Episode:
    def __init__(self, env: Environment) -> None:
        self._env: Environment = as_plain(env)
        self.state = self.steps = 0
        self.total = 0.0

    def begin(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.state, self.steps = first_state(self._env, rng.random()), 0
        self.total = self._env.worth[self.state] if self.is_over else 0.0

    @property
    def has_stopped(self) -> bool:
        return bool(self._env.stops[self.state])

    @property
    def is_over(self) -> bool:
        return self.has_stopped or self.steps == self._env.horizon

    def take(self, choice: int) -> Move:
        env = self._env
        outcome = outcome_of(env, choice, self._rng.random())
        self.state, self.steps, reward = env.target[outcome], self.steps + 1, env.reward[outcome]
        gain = reward + env.discount * env.worth[self.state] if self.is_over else reward
        self.total += env.discount ** (self.steps - 1) * gain
        return Move(choice, reward, gain)

    def follow(self, behaviour: Behaviour) -> Move:
        return self.take(
            int(choice_of(self._env, behaviour, self.state, self._env.horizon - self.steps, self._rng.random()))
        )
