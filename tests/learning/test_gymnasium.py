import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mdpdsl


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["gridworld_4x3", "gambler", "frozen_lake", "tic_tac_toe", "machine_replacement"])
def test_check_env(name):
    env = mdpdsl.to_gymnasium(mdpdsl.loads(mdpdsl.example(name)))
    check_env(env)
    observation, info = env.reset(seed=0)
    assert np.array_equal(info["action_mask"], env.mdp.available[observation])
    assert info["action_mask"][env.action_space.sample(info["action_mask"])]


def test_terminated_truncated_costs_and_worths():
    text = "minimize cost\ndiscount 0.5\nhorizon 2 : 8\nterminal done : 4\nstate a\naction wait 1 : 1 -> a\naction end 1 : 3 -> done"
    env = mdpdsl.to_gymnasium(mdpdsl.loads(text))
    env.reset()
    assert [env.step(0)[:4], env.step(0)[:4]] == [(0, -1, False, False), (0, -5, False, True)]
    env.reset()
    assert env.step(1)[:4] == (1, -5, True, False)


def test_the_opponent_replies_within_a_step_and_is_never_beaten():
    env, totals = mdpdsl.to_gymnasium(mdpdsl.loads(mdpdsl.example("tic_tac_toe"))), set()
    env.action_space.seed(0)
    for seed in range(100):
        (state, info), over = env.reset(seed=seed), False
        while not over:
            assert not env.mdp.opponent[state]
            state, reward, over, _, info = env.step(env.action_space.sample(info["action_mask"]))
        totals.add(reward)
    assert totals == {-1, 0}
