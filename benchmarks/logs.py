"""Times `leaklab explain` on logs of 1 GB, and measures its peak memory. The targets are 30 s and 200 MB.

python benchmarks/logs.py [--size 1GB] [KIND…]
"""

from __future__ import annotations

import argparse
import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from leaklab.model.units import MB, parse_size

MOST_SECONDS = 30
MOST_BYTES = 200 * MB

_TF = "2024-05-06 07:08:09.101112: {} tensorflow/core/common_runtime/bfc_allocator.cc:296] "
_ASKED = _TF.format("W") + "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.00GiB"
_STEP = "step {0}  loss 0.{0}  accuracy 0.91  lr 3e-4  examples/s 1834.2  memory 10.2 GB\n"
_BAR = "\x1b[1m{0}/9000\x1b[0m \x1b[32m━━━━━━━━━━\x1b[0m \x1b[1m19s\x1b[0m 21ms/step - loss: 0.{0}" + "\b" * 60 + "\r"
_FILLERS = {
    "steps": _STEP,
    "bars": _BAR,
    "warnings": _ASKED + " with freed_by_count=0. The caller indicates that this is not a failure.\n" + _STEP,
    "dump": _TF.format("I") + "InUse at 7f3a{0:08x} of size 1280 next {0}\n",
    "short-lines": "{0}\n",
    "one-line": "{0} ",
    "utf-16": _STEP,
    "gzip": _STEP,
}
_ENDING = """
Traceback (most recent call last):
  File "/job/train.py", line 7, in <module>
    train()
ResourceExhaustedError: OOM when allocating tensor with shape[8,512,512,256] and type float by allocator GPU_0_bfc
"""


def write(path: Path, kind: str, size: int) -> None:
    """Write a log of about this size: one kind of line over and over, and then a failure."""
    encoding = "utf-8"
    if kind == "utf-16":
        encoding = "utf-16-le"
    block = "".join(_FILLERS[kind].format(number) for number in range(1, 9000)).encode(encoding)
    with _created(path, kind) as file:
        if kind == "dump":
            file.write(f"{_ASKED} (rounded to 2147483648)\n".encode(encoding))
        for _ in range(size // len(block) + 1):
            file.write(block)
        file.write(_ENDING.encode(encoding))


def _created(path: Path, kind: str) -> io.BufferedIOBase:
    if kind == "gzip":
        return gzip.open(path, "wb", compresslevel=1)
    return open(path, "wb")


def measure(path: Path) -> tuple[float, float, int]:
    """Seconds on the clock and on the processor, and the peak of resident memory."""
    result = path.with_suffix(".json")
    start = time.monotonic()
    command = [sys.executable, "-m", "leaklab", "explain", str(path), "--json", str(result)]
    _, _, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds = time.monotonic() - start
    answer = json.loads(result.read_text())
    if not answer["fatal"] or answer["shape"] != [8, 512, 512, 256]:
        sys.exit(f"wrong answer: {answer['summary']}")
    peak = usage.ru_maxrss
    if sys.platform != "darwin":  # Linux counts in KiB, and macOS in bytes.
        peak *= 1024
    return seconds, usage.ru_utime + usage.ru_stime, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=parse_size, default="1GB")
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(_FILLERS))
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(_FILLERS):
        parser.error(f"no such kind: {', '.join(sorted(unknown))}")
    missed = False
    for kind in arguments.kinds or _FILLERS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "job.log")
            write(path, kind, arguments.size)
            seconds, processor, peak = measure(path)
        print(f"{kind:12} {seconds:5.1f} s  {processor:5.1f} s of processor  {peak / MB:4.0f} MB", flush=True)
        missed |= seconds > MOST_SECONDS or peak > MOST_BYTES
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
