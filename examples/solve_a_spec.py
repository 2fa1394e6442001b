"""Solve the 4x3 world, and see how the best move at (3,1) depends on the cost of a step."""

import mdpdsl

for step in (-0.01, -0.04, -0.1, -2):
    world = mdpdsl.loads(mdpdsl.example("gridworld_4x3"), params={"step": step})
    result = mdpdsl.solve(world)["(3,1)"]
    print(f"step {step:5}: go {result.action:5} for {result.value:.4f}")
