"""Which surges are spikes."""

import pytest

from leaklab.model.units import MB
from leaklab.recording import records
from tests.support import made_up

ARRAY = 400 * MB


def verdict(is_allocated_before_the_surge, stays):
    """Diagnose a set-up that fills an array in the first second, and then steps."""
    before = made_up.sample(0, at=None, t=0.1)
    if is_allocated_before_the_surge:
        before.malloc_used += ARRAY
    surge = records.Surge(1, start=0.2, base=before.anon, top=before.anon + ARRAY, site=made_up.STEP_SITE, t=0.9)
    steps = [made_up.sample(step, ARRAY * stays, t=1 + step) for step in range(1, 50)]
    return made_up.result_of(before, surge, *steps).verdict


@pytest.mark.parametrize("is_allocated_before_the_surge", [False, True])
def test_an_array_is_a_spike_only_if_it_goes_again_wherever_the_sample_before_it_fell(is_allocated_before_the_surge):
    assert verdict(is_allocated_before_the_surge, stays=True) == "steady"
    assert verdict(is_allocated_before_the_surge, stays=False) == "spike"
