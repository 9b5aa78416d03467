"""Reads and writes recordings as plain JSON, so that tests depend on the file's format and not on the reader."""

from pathlib import Path

from leaklab.recording.lines import decode, encode

CORPUS = Path(__file__).parents[1] / "corpus"


def stored(name):
    """The path of a recording in the corpus."""
    return CORPUS / f"{name}.leaklab"


def lines_of(path):
    """The header and then every record, without damaged lines. The file may be growing, or not be there yet."""
    try:
        lines = Path(path).read_bytes().splitlines()
    except FileNotFoundError:
        return []
    return [record for record in map(decode, lines) if record is not None]


def header_of(path):
    return lines_of(path)[0]


def records(path, kind):
    """The records of one kind, in the order of writing."""
    return [record for record in lines_of(path) if record.get("r") == kind]


def steps_in(path):
    """The highest count of any clock in the latest sample."""
    samples = records(path, "sample")
    if not samples:
        return 0
    return max(samples[-1]["clocks"].values(), default=0)


def write_recording(path, lines):
    """Write a header and records as they are, and return the path."""
    path.write_bytes(b"".join(map(encode, lines)))
    return path
