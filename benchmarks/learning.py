"""How fast the learners run beside pymdptoolbox's, and how close their defaults come to the optimum.

pip install ".[benchmark]" && python benchmarks/learning.py
"""

import time

import mdptoolbox

import mdpdsl

GAMES = ("tic_tac_toe", "backgammon", "pig")


def spec(name: str) -> mdpdsl.MDP:
    return mdpdsl.loads(mdpdsl.example(name))


def timed(call, *args, **options):
    started = time.perf_counter()
    return call(*args, **options), time.perf_counter() - started


def speed() -> None:
    print("| model | pymdptoolbox | Q-learning | times faster | simulation |\n| --- | --- | --- | --- | --- |")
    for name in ("forest", "gridworld_5x5", "driving", "taxi"):
        mdp = mdpdsl.loads(mdpdsl.example(name), discount=0.95)
        P, R = mdp.to_dense()
        peer = mdptoolbox.mdp.QLearning(P.transpose(1, 0, 2).copy(), R, 0.95, n_iter=30_000)
        theirs = 30_000 / timed(peer.run)[1]
        mdpdsl.simulate(mdp, mdpdsl.learn(mdp, steps=10**6), 10**4)  # fills the cache of kernels
        learned, seconds = timed(mdpdsl.learn, mdp, steps=3 * 10**7, seed=0)
        run, simulating = timed(mdpdsl.simulate, mdp, "uniform", 10**5, seed=0)
        ours, simulated = learned.steps / seconds, run.lengths.sum() / simulating
        print(
            f"| `{name}` | {theirs:,.0f} | {ours / 1e6:.0f} million | {ours / theirs:.0f} "
            f"| {simulated / 1e6:.0f} million |"
        )


def defaults(seeds: int = 2) -> None:
    print("\n| model | worst shortfall | seconds |\n| --- | --- | --- |")
    for name in (name for name in mdpdsl.examples() if name not in GAMES):
        learned, seconds = timed(mdpdsl.learn, spec(name), seed=0, seeds=seeds)
        worst = max(abs(value / learned.optimal_value - 1) for value in learned.seed_values)
        print(f"| `{name}` | {worst:.2%} | {seconds:.1f} |", flush=True)


def games() -> None:
    print("\n| game | learner | against best play | against random play | seconds |\n| --- | --- | --- | --- | --- |")
    runs = [("tic_tac_toe", "self-play", {"opponent": side}) for side in ("learning", "random", "optimal")]
    for name, algorithm, options in runs + [("backgammon", "td-gammon", {"plies": plies}) for plies in (1, 2, 3)]:
        learned, seconds = timed(mdpdsl.learn, spec(name), algorithm, seed=0, **options)
        how = ", ".join([algorithm, *(f"{key} {value}" for key, value in options.items())])
        print(
            f"| `{name}` | {how} | {learned.learned_value:.3f} | {learned.value_against_random:.3f} | {seconds:.1f} |"
        )


if __name__ == "__main__":
    speed()
    defaults()
    games()
