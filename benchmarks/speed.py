"""Times mdpdsl beside its peers, checks that the answers agree, and prints the tables of docs/performance.md.

pip install -e ".[benchmark]" && python benchmarks/speed.py [PART ...]
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from timing import HERE, MDPDSL, agree, best_of, header, ours, row, run

WORKLOADS, SPECS, PEERS = HERE / "workloads", HERE.parent / "specs", HERE / "peers"
DONE, DISCOUNTED = 'Rmin=? [F "done"]', "Rmin=? [Cdiscount=0.99]"
SUMMARY = ("--summary", "--json")
LARGE = [
    ("rough_grid", "N=1000", DONE),
    ("queues", "N=99", DISCOUNTED),
    ("ladder", "N=1000000", DONE),
    ("consensus/consensus.6", "K=2", 'Pmin=? [F "finished" & "all_coins_equal_1"]'),
    ("csma/csma.3-4", "", 'R{"time"}max=? [F "all_delivered"]'),
    ("wlan/wlan.5", "COL=0", 'R{"time"}max=? [F s1=12 & s2=12]'),
    ("zeroconf/zeroconf", "N=1000,K=8,reset=false", "Pmax=? [F l=4 & ip=1]"),
]
MIDDLING = [
    ("rough_grid", "N=300", DONE),
    ("queues", "N=40", DISCOUNTED),
    ("ladder", "N=20000", DONE),
    ("wlan/wlan.2", "COL=0", 'R{"time"}max=? [F s1=12 & s2=12]'),
    ("consensus/consensus.2", "K=2", 'R{"steps"}max=? [F "finished"]'),
]


def beside_storm(workloads: list[tuple[str, str, str]], options: argparse.Namespace) -> None:
    header("workload", "states", "mdpdsl", "Storm", "times faster", "mdpdsl's memory", "Storm's")
    ratios = []
    for name, constants, question in workloads:
        prism = (options.qvbs if "/" in name else WORKLOADS) / f"{name}.prism"
        if not prism.exists():
            row(f"`{prism.stem}`", "not found; see `--qvbs`")
            continue
        model = [prism, "--property", question] if "/" in name else [prism.with_suffix(".mdp")]
        mine = ours(options.runs, "solve", *model, *["-p", constants] * bool(constants), *SUMMARY)
        storm = best_of(options.runs, [PEERS / "storm.py", prism, constants, question], options.patience)
        if storm.output:
            agree(name, mine.result["start_value"], float(storm.output.split()[-1]))
        ratios.append(storm.seconds / mine.seconds)
        ratio = f"{'' if storm.output else 'over '}{ratios[-1]:.1f}"
        memory = (f"{side.megabytes:.0f} MB" for side in (mine, storm))
        row(f"`{prism.stem}` {constants}".strip(), f"{mine.result['n_states']:,}", mine, storm, ratio, *memory)
    print(f"\nThe geometric mean is {math.prod(ratios) ** (1 / len(ratios)):.1f}.")


def fastest(runs: int, work: Callable[[], object]) -> tuple[float, object]:
    """In this process, after a first run."""
    result, times = work(), []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times), result


def random_arrays(n: int, n_actions: int, n_next: int) -> tuple[object, np.ndarray]:
    from scipy import sparse

    rng, rows = np.random.default_rng(n), n * n_actions
    targets = np.sort(rng.integers(0, n - n_next + 1, (rows, n_next), np.int32), axis=1) + np.arange(
        n_next, dtype=np.int32
    )
    chances = rng.dirichlet(np.ones(n_next), rows)
    first = np.arange(rows + 1, dtype=np.int32) * n_next
    return sparse.csr_array((chances.ravel(), targets.ravel(), first), shape=(rows, n)), rng.random((n, n_actions))


def arrays(options: argparse.Namespace) -> None:
    header("states x actions x successors", "discount", "mdpdsl", "QuantEcon", "mdpsolver", "times the faster")
    for size, discount in [
        ((200_000, 10, 10), 0.99),
        ((2000, 50, 200), 0.99),
        ((20_000, 5, 3), 0.9999),
        ((500, 300, 20), 0.9),
        ((1000, 10, 10), 0.95),
    ]:
        _beside_array_solvers(size, discount, 5 * options.runs)


def _beside_array_solvers(size: tuple[int, int, int], discount: float, runs: int) -> None:
    import mdpsolver
    from quantecon.markov import DiscreteDP

    import mdpdsl

    (P, R), (n, n_actions, _) = random_arrays(*size), size
    pairs = np.divmod(np.arange(n * n_actions), n_actions)
    mine, solution = fastest(runs, lambda: mdpdsl.solve(mdpdsl.from_arrays(P, R, discount=discount)))
    assert solution.certified
    # The peers' tolerance is absolute, so they get what ours comes to.
    epsilon = 1e-6 * solution.values.min()
    quantecon, result = fastest(runs, lambda: DiscreteDP(R.ravel(), P, discount, *pairs).solve("mpi", epsilon=epsilon))
    agree(f"{size}", solution.values[0], result.v[0])
    lists = {"tranMatProbs": P.data.reshape(size).tolist(), "tranMatColumns": P.indices.reshape(size).tolist()}
    model = mdpsolver.model()
    model.mdp(discount=discount, rewards=R.tolist(), **lists)
    started = time.perf_counter()
    model.solve(tolerance=epsilon)
    other = time.perf_counter() - started
    times = (f"{seconds:.3f} s" for seconds in (mine, quantecon, other))
    row(" x ".join(f"{part:,}" for part in size), discount, *times, f"{min(quantecon, other) / mine:.1f}")


def scripts(options: argparse.Namespace) -> None:
    header("work", "mdpdsl", "peer", "its time", "times faster")
    mine, peer = ours(10, "solve", SPECS / "gridworld_4x3.mdp"), best_of(10, [PEERS / "forest.py"])
    row("`solve` the 4x3 world", mine, "pymdptoolbox's forest", peer, f"{peer.seconds / mine.seconds:.1f}")
    mine, peer = ours(options.runs, "solve", SPECS / "car_rental.mdp", *SUMMARY), best_of(3, [PEERS / "car_rental.py"])
    agree("car_rental", mine.result["start_value"], float(peer.output))
    row("`solve` Jack's car rental", mine, "NumPy and QuantEcon", peer, f"{peer.seconds / mine.seconds:.1f}")
    import mdpdsl

    with tempfile.TemporaryDirectory() as folder:
        models = {
            "random": mdpdsl.from_arrays(*random_arrays(50_000, 4, 5), discount=0.9),
            "of a grid": mdpdsl.load(WORKLOADS / "rough_grid.mdp", {"N": 289}),
        }
        for kind, mdp in models.items():
            for extension in ("drn", "mdp", "csv"):
                mdpdsl.save(mdp, Path(folder, f"m.{extension}"))
            peer = best_of(options.runs, [PEERS / "storm.py", Path(folder, "m.drn"), "", ""])
            for extension in ("mdp", "csv"):
                mine = ours(options.runs, "check", Path(folder, f"m.{extension}"), "--json")
                assert (mine.result["n_states"], mine.result["n_edges"]) == (int(peer.output), mdp.n_edges)
                work = f"`check` a million edges, {kind}, as `.{extension}`"
                row(work, mine, "Storm, as `.drn`", peer, f"{peer.seconds / mine.seconds:.1f}")


def shapes(options: argparse.Namespace) -> None:
    """Each file of `workloads/shapes` has a param N, and a first line `# N=...` with the sizes to try."""
    header("shape", "states", "edges", "`solve`", "memory")
    for path in sorted((WORKLOADS / "shapes").glob("*.mdp")):
        for size in path.read_text().partition("\n")[0].removeprefix("# N=").split():
            _shape(path, "-p", f"N={size}")
    drawn_maps()


def _shape(path: Path, *settings: str) -> None:
    mine = ours(1, "solve", path, *settings, *SUMMARY)
    sizes = (f"{mine.result[name]:,}" for name in ("n_states", "n_edges"))
    row(f"`{path.stem}`", *sizes, mine, f"{mine.megabytes:.0f} MB")


def drawn_maps() -> None:
    """A twentieth of the cells are walls, and the goal is in the middle."""
    with tempfile.TemporaryDirectory() as folder:
        for size in (30, 300, 1000):
            cells = np.where(np.random.default_rng(0).random((size, size)) < 0.05, "#", ".")
            cells[0, 0], cells[size // 2, size // 2] = "S", "G"
            rows = "".join(f"| {''.join(line)}\n" for line in cells)
            rules = "cell G : 0 -> end\nmove 0.8 forward, 0.1 left, 0.1 right\n  reward -1\n"
            Path(folder, "map.mdp").write_text(f"discount 0.999\ngrid\n{rows}{rules}")
            _shape(Path(folder, "map.mdp"))


def interfaces(options: argparse.Namespace) -> None:
    sizes = (10, 100, 1000)
    header("`rough_grid`", *(f"{size**2:,} states" for size in sizes))
    with tempfile.TemporaryDirectory() as folder:
        commands = [
            "check",
            *(f"compile -o m.{extension}" for extension in ("npz", "mdp", "csv", "drn")),
            *("solve --summary", "solve --json", "solve -o policy.csv"),
            *("evaluate --policy policy.csv --summary", "simulate --episodes 1000 --seed 0"),
            *("learn --steps 1000000 --seed 0 --summary", "sweep --vary discount=0.5,0.7,0.9"),
            *("render -o m.svg", "plot -o m.png"),
        ]
        for command in commands:
            runs = []
            for n in sizes:
                name, *rest = (
                    Path(folder, f"{n}{w}") if w.startswith(("m.", "policy.")) else w for w in command.split()
                )
                runs.append(ours(1, name, WORKLOADS / "rough_grid.mdp", "-p", f"N={n}", *rest))
            row(f"`{command}`", *runs)
        solve = [*MDPDSL, "solve", WORKLOADS / "rough_grid.mdp", "--summary", "-p"]
        row("`solve`, first after installing", *(run([*solve, f"N={n}"], MDPDSL_CACHE=f"{folder}/{n}") for n in sizes))
    import mdpdsl

    models = [mdpdsl.load(WORKLOADS / "rough_grid.mdp", {"N": size}) for size in sizes]
    calls = {
        "`to_sparse()`": mdpdsl.MDP.to_sparse,
        "`to_networkx(depth=100)`": lambda mdp: mdpdsl.to_networkx(mdp, depth=100),
    }
    for name, call in calls.items():
        row(name, *(f"{fastest(1, lambda: call(mdp))[0]:.3f} s" for mdp in models))  # noqa: B023
    row("a Gymnasium step", *(f"{_step_seconds(mdpdsl.to_gymnasium(mdp)) * 1e6:.1f} µs" for mdp in models))


def _step_seconds(env: object, steps: int = 50_000) -> float:
    def walk() -> None:
        env.reset(seed=0)
        for step in range(steps):
            if any(env.step(step % 4)[2:4]):
                env.reset()

    return fastest(1, walk)[0] / steps


PARTS = {
    "large": lambda options: beside_storm(LARGE, options),
    "middling": lambda options: beside_storm(MIDDLING, options),
    "arrays": arrays,
    "scripts": scripts,
    "shapes": shapes,
    "interfaces": interfaces,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--runs", type=int, default=2, help="the best of so many counts")
    parser.add_argument("--patience", type=float, default=100, help="seconds after which Storm is stopped")
    parser.add_argument(
        "--qvbs", type=Path, default=Path("qvbs"), help="a folder with the benchmark set's PRISM families"
    )
    options = parser.parse_args()
    if len(options.parts) == 1:
        PARTS[options.parts[0]](options)
        return
    # A child's peak memory counts that of the process it came from, so each part has a fresh one.
    for part in options.parts or PARTS:
        settings = [f"--{name}={getattr(options, name)}" for name in ("runs", "patience", "qvbs")]
        subprocess.run([sys.executable, __file__, part, *settings], check=True)


if __name__ == "__main__":
    main()
