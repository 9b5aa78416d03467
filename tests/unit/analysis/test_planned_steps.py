"""How many steps a job means to make, as read from its source."""

import pytest

from leaklab.analysis.plan import planned_steps
from leaklab.analysis.series.timeline import Timeline
from leaklab.recording.reader import Recording


@pytest.mark.parametrize(
    ("source", "keras_plan", "planned"),
    [
        ("EPOCHS = 20\nfor epoch in range(EPOCHS):\n for n in tqdm(range(1, 101)): step()", None, 2000),
        ("for trial in range(4):\n pass\n model.fit()", 500, 2000),
        ("pass\npass\nmodel.fit()", 500, 500),
        ("for epoch in range(200):\n for batch in data:\n  step()", None, None),
        ("N = 200\ndef train(N):\n for n in range(N): step()", None, None),
        ("N = 200\nN *= 2\nfor n in range(N): step()", None, None),
        ("while True:\n pass\n model.fit()", 500, None),
        ("def train():\n for n in range(50):\n  step()", None, None),
    ],
)
def test_the_plan_of_a_job_that_has_made_100_steps(source, keras_plan, planned):
    clock = {"kind": "keras" if keras_plan else "function", "site": ["a.py", 3], "rank": 5, "planned": keras_plan}
    sample = {"r": "sample", "t": 1, "rss": 1, "clocks": {"1": 100}}
    recording = Recording.of(
        {}, [{"r": "source", "file": "a.py", "text": source}, {"r": "clock", "id": 1, **clock}, sample]
    )
    assert planned_steps(recording, Timeline.of(recording)) == planned
