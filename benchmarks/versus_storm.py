"""Times mdpdsl beside Storm, whole process against whole process, and checks that they agree.

pip install ".[benchmark]" && python benchmarks/versus_storm.py
"""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("workloads")
DONE = 'Rmin=? [F "done"]'
WORKLOADS = [
    ("rough_grid", 1000, DONE),
    ("rough_grid", 300, DONE),
    ("queues", 99, "Rmin=? [Cdiscount=0.99]"),
    ("queues", 40, "Rmin=? [Cdiscount=0.99]"),
    ("ladder", 1_000_000, DONE),
    ("ladder", 20_000, DONE),
]
STORM = """
import sys, stormpy
path, constants, question = sys.argv[1:]
program = stormpy.parse_prism_program(path)
program, properties = stormpy.instantiate_constants(program, constants, stormpy.parse_properties(question, program))
model = stormpy.build_model(program, properties)
print(stormpy.model_checking(model, properties[0]).get_value(model.initial_states[0]))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str | None  # None if it was stopped


def run(command: list[str], patience: float) -> Run:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as process:
        timer = threading.Timer(patience, process.kill)
        timer.start()
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
    seconds = time.perf_counter() - started
    if status and seconds < patience:
        sys.exit(f"{command} failed")
    return Run(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), None if status else output)


def best_of(times: int, command: list[str], patience: float) -> Run:
    runs = [run(command, patience)]
    while runs[0].output is not None and len(runs) < times:
        runs.append(run(command, patience))
    return min(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the workloads to run; all by default")
    parser.add_argument("--runs", type=int, default=2, help="the best of so many counts")
    parser.add_argument("--patience", type=float, default=100, help="seconds after which a run is stopped")
    options = parser.parse_args()
    print("| workload | states | mdpdsl | Storm | times faster | mdpdsl's memory | Storm's |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, size, question in WORKLOADS:
        if options.names and name not in options.names:
            continue
        solve = ["-m", "mdpdsl", "solve", str(FOLDER / f"{name}.mdp"), "-p", f"N={size}", "--summary", "--json"]
        run(solve, 600)  # fills the cache of kernels
        ours = best_of(options.runs, solve, options.patience)
        storm = best_of(
            options.runs, ["-c", STORM, str(FOLDER / f"{name}.prism"), f"N={size}", question], options.patience
        )
        result = json.loads(ours.output)
        if storm.output and abs(float(storm.output.split()[-1]) / result["start_value"] - 1) > 3e-6:
            sys.exit(f"{name}: Storm has {storm.output.strip()}, and mdpdsl {result['start_value']}")
        over = "" if storm.output else "over "
        print(
            f"| `{name}`, N={size} | {result['n_states']:,} | {ours.seconds:.1f} s | {over}{storm.seconds:.1f} s "
            f"| {over}{storm.seconds / ours.seconds:.1f} | {ours.megabytes:.0f} MB | {storm.megabytes:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
