"""Rebuilds the CUDA planner's cost model. docs/cost-model.md has the method.

collect   times plans on the GPU, stores the timings, fits the model to those of all GPUs and writes plan/fitted.c
refit     does the last two from stored timings, without a GPU
check     times plans of other problems on the GPU, and reports how far the planner's choices are from the best
"""

import argparse
import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
from collect import collect
from planner import Planner
from problems import MODES, draw
from solve import Fit
from timings import Samples, Timings

STORED = Path(__file__).resolve().parent / "timings"


def refit(planner: Planner, all_timings: list[Timings]) -> None:
    samples = Samples(planner, all_timings)
    Fit(planner, samples).run()
    untimed = [name for number, name in enumerate(planner.kernels) if number not in samples.kernel]
    if untimed:
        print("never timed, so priced by their family alone:", *untimed)
    gpus = " and ".join(timings.gpu for timings in all_timings)
    planner.write_fitted(f"From {len(samples.numbers)} plans of {len(samples.starts)} problems on: {gpus}.")


def stored_path(timings: Timings) -> Path:
    """One file for each model of GPU, such as fit-h100.txt.xz."""
    return STORED / f"fit-{re.sub(r'^nvidia-|-[0-9]+gb.*', '', re.sub(r'[^a-z0-9]+', '-', timings.gpu.lower()))}.txt.xz"


def report(planner: Planner, timings: Timings) -> None:
    regrets = defaultdict(list)
    for problem, plans in timings.problems:
        regret = next(iter(plans.values())) / min(plans.values()) - 1
        regrets[f"{problem.type} {problem.accuracy}"].append(regret)
        regrets["all"].append(regret)
    print(f"{timings.gpu}: the chosen plan's time beyond the best one timed")
    for mode, values in sorted(regrets.items()):
        mean, most = np.mean(values), np.quantile(values, 0.9)
        print(f"{mode:14}{len(values):6} problems, mean {mean:6.2%}, 9 in 10 under {most:6.2%}")
    rng = random.Random(0)
    problems = list({draw(rng, mode) for mode in rng.choices(list(MODES), list(MODES.values()), k=11000)})[:10000]
    times = (1e6 * each for each in planner.time_planning(problems, planner.properties(timings.properties)))
    for what in f"planning {len(problems)} problems in turn", "tilemm_wrap, tilemm_describe and tilemm_close":
        print(f"{what}: {next(times):.2f} us when new, {next(times):.3f} us when known")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["collect", "refit", "check"])
    parser.add_argument("--build", type=Path, default=Path("build"), help="a configured build folder")
    parser.add_argument("--no-build", action="store_true", help="use its libtilemm_fit.so as it is")
    parser.add_argument("--no-fit", action="store_true", help="only store the timings, to refit elsewhere")
    parser.add_argument("--timings", type=Path, help="where to store them (default: in timings/; nowhere for check)")
    parser.add_argument("--seconds", type=float, help="on the GPU (default: 120; 20 for check)")
    parser.add_argument("--seed", type=int, help="of the problems (default: 1; 2 for check)")
    parser.add_argument("--mode", action="append", choices=MODES, help="time only such problems, and keep the others")
    options = parser.parse_args()
    modes = options.mode or list(MODES)
    if not options.no_build:
        subprocess.run(["cmake", "--build", options.build, "--target", "tilemm_fit"], check=True)
    planner = Planner(options.build)
    if options.command == "check":
        timings = collect(planner, options.seconds or 20, options.seed or 2, modes, retimes=True)
        if options.timings:
            timings.write(options.timings)
        report(planner, timings)
        return
    paths = set()
    if options.command == "collect":
        timings = collect(planner, options.seconds or 120, options.seed or 1, modes)
        if stored_path(timings).exists():
            timings.problems[:0] = [
                each for each in Timings.read(stored_path(timings)).problems if each[0].mode() not in modes
            ]
        timings.write(options.timings or stored_path(timings))
    if options.timings:
        paths.add(options.timings.resolve())
    if not options.no_fit:
        refit(planner, [Timings.read(path) for path in sorted(paths.union(STORED.glob("fit-*.txt.xz")))])


if __name__ == "__main__":
    main()
