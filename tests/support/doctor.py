"""Runs `leaklab doctor`."""

import json

from tests.support.running import LEAKLAB, run_command


def doctor(folder, env=None):
    """Its text, the environment that it found, and the abilities by name."""
    process = run_command(folder, [*LEAKLAB, "doctor", "--json", "doctor.json"], env)
    assert (process.returncode, process.stderr) == (0, "")
    found = json.loads((folder / "doctor.json").read_text())
    return process.stdout, found["environment"], {ability["name"]: ability for ability in found["abilities"]}
