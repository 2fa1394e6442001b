"""Run value iteration of your own on the compiled tensors, and check it against the proved bounds."""

import numpy as np

import mdpdsl

shop = mdpdsl.loads(mdpdsl.example("inventory"))
P, R = shop.to_dense()

values = np.zeros(shop.n_states)
for _ in range(600):
    values = (R + shop.discount * P @ values).max(axis=1)

solution = mdpdsl.solve(shop)
print(f"largest difference: {np.abs(values - solution.values).max():.0e}")
