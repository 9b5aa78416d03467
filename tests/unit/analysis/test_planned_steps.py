"""How many steps a job means to make, as read from its source in a recording that has nothing better."""

import pytest

from leaklab.analysis.plan import plan_of
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.site import Site
from leaklab.recording import records
from tests.support import made_up


@pytest.mark.parametrize(
    ("source", "keras_plan", "planned"),
    [
        ("EPOCHS = 20\nfor epoch in range(EPOCHS):\n for n in tqdm(range(1, 101)): step()", None, 2000),
        ("for trial in range(4):\n pass\n model.fit()", 500, 2000),
        ("pass\npass\nmodel.fit()", 500, 500),
        ("for epoch in range(200):\n for batch in data:\n  step()", None, None),
        ("N = 200\ndef train(N):\n for n in range(N): step()", None, None),
        ("N = 200\nN *= 2\nfor n in range(N): step()", None, None),
        ("def train():\n for n in range(500):\n  step()\nfor trial in trials: train()", None, None),
        ("N = 900\nfor n in range(0, N, 3):\n step()", None, 300),
        ("while True:\n pass\n model.fit()", 500, None),
        ("def train():\n for n in range(50):\n  step()", None, None),
    ],
)
def test_the_plan_of_a_job_that_has_made_100_steps(source, keras_plan, planned):
    clock = made_up.step_clock(kind="function", site=Site("a.py", 3))
    if keras_plan:
        clock.kind = "keras"
        clock.planned = keras_plan
    recording = made_up.recording(records.Source("a.py", source), clock, made_up.sample(100))
    plan = plan_of(recording, Timeline.of(recording))
    assert (plan and plan.steps) == planned
