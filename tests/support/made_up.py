"""Recordings whose every byte is known."""

from leaklab.analysis.diagnose import diagnose
from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.recording.contents import Recording

STEP_SITE = Site("/job/train.py", 9)
STEPS_A_SECOND = 20


def step_clock(**fields):
    """Return the clock whose ticks `sample` counts."""
    return records.Clock(**{"id": 1, "kind": "marked", "name": "step", "site": STEP_SITE, "rank": 7, **fields})


def sample(step, gained=0, **fields):
    """Return the sample at the end of a step, by which malloc has handed out `gained` more bytes than at the start."""
    used = 200 * MB + gained
    counters = {
        "rss": used + 100 * MB,
        "anon": used + 50 * MB,
        "mapped": used + 400 * MB,
        "malloc_used": used,
        "malloc_free": MB,
        "clocks": {1: step},
        "at": 1,
        "t": step / STEPS_A_SECOND,
    }
    return records.Sample(**{**counters, **fields})


def recording(*others):
    """Return the recording of a run that ended well. Another clock with the id 1 replaces the usual one."""
    header = records.Header(mode="run", command=["train.py"], limit=10**12)
    return Recording(header).with_records([step_clock(), *others, records.End("exit", 0)])


def result_of(*others):
    return diagnose(recording(*others)).result
