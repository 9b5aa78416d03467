"""Series for the tests of trends. A curve is given over the share of the run, from 0 to 1."""

import numpy as np

from leaklab.analysis.series import trend
from leaklab.model.units import MB


def sampled_steps(random):
    """Every step at first and then ever fewer, as the recorder takes them."""
    last, steps = int(random.integers(200, 20_000)), [1]
    while steps[-1] < last:
        steps.append(steps[-1] + min(steps[-1] // 40 + 1, last // 60 + 1))
    return np.array(steps, dtype=float)


def fit(steps, curve, random, noise=0.5 * MB):
    return trend.fit(list(zip(steps, 250 * MB + curve + random.normal(0, noise, len(steps)), strict=True)))


def fits_of(megabytes, seeds=20):
    """Return the trend of `megabytes(share_of_the_run, random)` for each seed."""
    found = []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        steps = sampled_steps(random)
        found.append(fit(steps, megabytes(steps / steps[-1], random) * MB, random))
    return found
