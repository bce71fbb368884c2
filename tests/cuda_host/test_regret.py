"""The planner's choices, judged by stored timings of problems that the fit has not seen."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

TOOL = Path(__file__).resolve().parents[2] / "tools" / "fit"
sys.path.insert(0, str(TOOL))
from planner import Planner  # noqa: E402
from solve import Fit  # noqa: E402
from timings import Samples, Timings  # noqa: E402

MOST_REGRET = 0.03


@pytest.fixture
def planner():
    return Planner(Path(os.environ["TILEMM_BUILD"]))


@pytest.fixture(params=["h100", "h200"])
def timings(request):
    return Timings.read(TOOL / "timings" / f"check-{request.param}.txt.xz")


def mean_regret(planner, timings):
    samples = Samples(planner, [timings])
    assert len(samples.starts) >= 500
    modelled = np.log(planner.price(samples.numbers))
    assert np.isfinite(modelled).all()
    return samples.regrets(modelled).mean()


def test_the_plan_that_is_priced_lowest_is_near_the_fastest(planner, timings):
    assert mean_regret(planner, timings) <= MOST_REGRET


@pytest.mark.parametrize("family", ["hopper", "families[TM_FAMILY_dmma]"])
def test_a_family_priced_at_one_second_is_noticed(planner, timings, family):
    planner.values[planner.names.index(f"{family}.start_us")] = 1e6
    assert mean_regret(planner, timings) > MOST_REGRET


def test_the_pruned_search_finds_plans_as_cheap_as_a_full_one(planner, timings):
    device, excesses = planner.properties(timings.properties), []
    for problem, _ in timings.problems:
        _, seconds = planner.choose(problem, device)
        cheaper = planner.plans(problem, device, seconds)
        excesses.append(seconds / min(cheaper.values(), default=seconds) - 1)
    assert np.mean(excesses) <= 0.003
    assert np.mean(np.array(excesses) > 0.08) <= 0.008


def test_a_refit_recovers_from_poor_values(planner):
    fitted = Timings.read(TOOL / "timings" / "fit-h100.txt.xz")
    del fitted.problems[1500:]
    unseen = Timings.read(TOOL / "timings" / "check-h200.txt.xz")
    planner.values[:] *= np.random.default_rng(1).lognormal(0, 0.5, len(planner.values))
    spoilt = mean_regret(planner, unseen)
    Fit(planner, Samples(planner, [fitted])).run()
    assert mean_regret(planner, unseen) < spoilt / 3
