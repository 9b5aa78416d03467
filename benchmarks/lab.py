"""How long a click on Step takes to show, in JupyterLab and Chromium, and whether the Lab measures itself.

Run it from the repository's root: python benchmarks/lab.py
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.browser import chromium
from tests.support.front_end import new_kernel
from tests.support.jupyterlab import serving

TIMELINE_TARGET_MS, DIFF_TARGET_MS = 300, 1500

KERAS_JOB = """
import time, keras, numpy as np, leaklab
model = keras.applications.MobileNetV2(input_shape=(32, 32, 3), weights=None, classes=10)
images, outputs = np.zeros((8, 32, 32, 3), "float32"), []
model.predict_on_batch(images)

def step():
    start = time.perf_counter()
    outputs.append((model.predict_on_batch(images), np.ones(250_000, "float32")))
    with open("step-ms", "w") as file:
        file.write(str(1000 * (time.perf_counter() - start)))

lab = leaklab.Lab(step)
"""

# Clicks in the page itself, and notes when each part has changed and the next frame is due.
TIMED_CLICK = """() => {
  const lab = document.querySelector(".leaklab-lab"), start = performance.now();
  const changed = name => new Promise(done => new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => done(performance.now() - start));
  }).observe(lab.querySelector(name), {childList: true, subtree: true}));
  const both = Promise.all([changed(".leaklab-timeline"), changed(".leaklab-panes")]);
  lab.querySelector("button").click();
  return both;
}"""


def click_times(folder: Path, clicks: int) -> list[tuple[float, float]]:
    """Milliseconds to the timeline and to the diff, beyond the step itself."""
    times = []
    with serving(folder) as server, chromium() as browser, server.notebook(browser, [KERAS_JOB, "lab"]) as notebook:
        notebook.command("notebook:run-all-cells")
        notebook.wait_for_step(0)
        for count in range(1, clicks + 1):
            notebook.page.wait_for_timeout(700)  # A person reads before the next click.
            timeline, diff = notebook.page.evaluate(TIMED_CLICK)
            notebook.wait_for_step(count)
            step = float((folder / "step-ms").read_text())
            times.append((timeline - step, diff - step))
    return times


def idle_result(folder: Path, redraws: int) -> Any:
    with new_kernel(folder) as kernel:
        kernel.run(f"{KERAS_JOB}\nlab = leaklab.Lab(lambda: None)\nlab")
        for count in range(1, redraws + 1):
            kernel.click("Step")
            kernel.wait_for(lambda count=count: kernel.status == f"step {count}")
        return kernel.value("lab.result.verdict, lab.result.bytes_per_step, lab.result.floor_bytes_per_step")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clicks", type=int, default=40)
    parser.add_argument("--redraws", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        times = click_times(Path(folder), options.clicks)
        print(f"{options.clicks} clicks with MobileNetV2 loaded; load average {os.getloadavg()[0]:.1f}")
        for index, (name, target) in enumerate((("timeline", TIMELINE_TARGET_MS), ("object diff", DIFF_TARGET_MS))):
            each = [pair[index] for pair in times]
            print(
                f"  {name:<12} first {each[0]:.0f} ms, median {statistics.median(each):.0f} ms, "
                f"worst {max(each):.0f} ms; {sum(time <= target for time in each)} within {target} ms"
            )
        if options.redraws:
            verdict, growth, floor = idle_result(Path(folder), options.redraws)
            print(f"A step that does nothing, after {options.redraws} redraws: {verdict}")
            print(f"  {growth} B a step; the least that would have shown is {floor} B")


if __name__ == "__main__":
    main()
