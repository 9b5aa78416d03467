"""Mangles logs at random, and checks that each gets a whole answer.

python -m tests.support.logs.fuzz SECONDS [FIRST_SEED]
"""

import itertools
import json
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import leaklab
from tests.support.logs.disguises import DISGUISES
from tests.support.logs.jobs import JOBS

TEXTS = [job.text[:6000] + job.text[6000:][-3000:] for job in JOBS.values()]
LINES = [line for text in TEXTS for line in text.splitlines()]
ODD_NUMBERS = ["0", "", "-1", "1.", "9" * 20, "9" * 400, "1e9", "0.0.0", "٣", "²"]
MOST_SECONDS = 5  # For one input. More means that a pattern backtracks.


def mangled(chance):
    """The bytes of a test log after a few random changes."""
    text = chance.choice(TEXTS)
    for _ in range(chance.randint(1, 6)):
        text = _mutated(text, chance)[:200_000]
    data = bytearray(text.encode(chance.choice(["utf-8"] * 6 + ["utf-16", "cp1252"]), "replace"))
    if not data:
        return b""
    for _ in range(chance.choice([0, 0, 0, 5])):
        data[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(data)


def _mutated(text, chance):
    def sometimes_odd(number):
        if chance.random() < 0.1:
            return chance.choice(ODD_NUMBERS)
        return number[0]

    lines = text.split("\n")
    at = chance.randint(0, len(text))
    return chance.choice(
        [
            lambda: text[:at],
            lambda: text[at:],
            lambda: text[:at] + chance.choice(TEXTS) + text[at:],
            lambda: text[:at] + text[at : at + chance.randint(1, 30)] * chance.randint(2, 5000) + text[at:],
            lambda: text[:at] + chance.choice(' 0,.[("_*:/\\\r\x08\x1b') * chance.randint(2, 20_000) + text[at:],
            lambda: re.sub(r"\d+", sometimes_odd, text),
            lambda: "\n".join(line for line in lines if chance.random() < 0.7),
            lambda: "\n".join(chance.sample(lines, len(lines))),
            lambda: "\n".join(lines + chance.sample(LINES, 8)),
            lambda: text.replace("\n", chance.choice(["", " "])),
            lambda: DISGUISES[chance.choice(list(DISGUISES))](text, chance),
        ]
    )()


def check(data):
    """Assert that a log gets a whole answer or a one-line error, and return the seconds it took."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.log")
        path.write_bytes(data)
        start = time.process_time()
        try:
            answer = leaklab.explain(path)
        except leaklab.LeaklabError as error:
            assert "\n" not in str(error)
            return 0.0
        seconds = time.process_time() - start
        answer.save_html(path.with_suffix(".html"), redact=True)
    json.dumps(answer.to_dict(), allow_nan=False)
    assert answer.memory in ("gpu", "host", "none")
    assert answer.memory != "none" or not answer.fatal
    assert answer.memory == "none" or (answer.findings[0].evidence and answer.findings[0].fix)
    assert not re.search("[\x00-\x08\x0b-\x1f]", str(answer))
    return seconds


def main(seconds, first_seed=0):
    deadline = time.monotonic() + seconds
    slowest = (0.0, 0, 0)  # Seconds, bytes and seed.
    crashes = 0
    for seed in itertools.count(first_seed):
        data = mangled(random.Random(seed))
        try:
            slowest = max(slowest, (check(data), len(data), seed))
        except Exception as error:
            crashes += 1
            print(f"seed {seed}: {error!r}")
        if time.monotonic() > deadline:
            print(
                f"{seed - first_seed + 1} inputs, {crashes} crashes; slowest {slowest[0]:.2f} s for"
                f" {slowest[1]} bytes (seed {slowest[2]})"
            )
            return int(crashes > 0 or slowest[0] > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
