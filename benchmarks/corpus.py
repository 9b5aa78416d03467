"""Keeps the corpus: the recordings in tests/corpus, each beside the answer that it must give.

    python -m benchmarks.corpus add run.leaklab iterator--leak--one-for-each-shard
    python -m benchmarks.corpus store

`add` copies a recording without the paths and names of this machine, and stores its answer.
`store` stores every answer again, after a deliberate change. Read `git diff tests/corpus` before you commit it.

A name is KIND--VERDICT--STORY. KIND is the kind of the first finding.
Without a finding, it is `healthy` for a program that has no fault, and `no-finding` for any other.
"""

from __future__ import annotations

import argparse
import json
import posixpath
import re
from pathlib import Path
from typing import Any

import leaklab
from leaklab.recording.lines import decode, encode

Record = dict[str, Any]

CORPUS = Path(__file__).resolve().parents[1] / "tests" / "corpus"
NAME = re.compile(r"[a-z-]+--[a-z]+--[a-z0-9-]+")

# A recording of another host that began long ago is never taken for a job that still runs.
NEUTRAL_HOST = "example-host"
NEUTRAL_START = 1_700_000_000.0

JOB_FOLDER = "/job"
FOLDERS = r"(?<![\w.:/-])(?:/[\w.+@-]+)*?"
NEUTRAL_PATHS = [
    (re.compile(FOLDERS + r"/lib/python3\.\d+/"), "/env/lib/python3/"),
    (re.compile(FOLDERS + r"/bin/python[\d.]*"), "/env/bin/python"),
    (re.compile(FOLDERS + r"/ipykernel_\d+/"), "/job/cells/"),
]


def read_records(recording: Path) -> list[Record]:
    """Return the header and the records of a recording, without its damaged lines."""
    records = []
    for line in recording.read_bytes().splitlines():
        record = decode(line)
        if record is not None:
            records.append(record)
    return records


def neutral_folders(records: list[Record]) -> dict[str, str]:
    """Return a neutral name for each outermost folder of the program's own files: /job, /job-2 and so on."""
    unwrapped = [record.get("record", record) for record in records]
    files = [record["file"] for record in unwrapped if record.get("r") == "source"]
    files += [word for word in records[0].get("command", []) if word.endswith(".py")]
    folders = {posixpath.dirname(file) for file in files if file.startswith("/")}
    names: dict[str, str] = {}
    for folder in sorted(folders - {"/"}):
        if any(folder.startswith(outer + "/") for outer in names):
            continue
        if names:
            names[folder] = f"{JOB_FOLDER}-{len(names) + 1}"
        else:
            names[folder] = JOB_FOLDER
    return names


def with_neutral_paths(value: Any, folders: dict[str, str]) -> Any:
    """Return a JSON value in which the program lies under /job, and Python and its libraries under /env."""
    if isinstance(value, dict):
        return {with_neutral_paths(key, folders): with_neutral_paths(item, folders) for key, item in value.items()}
    if isinstance(value, list):
        return [with_neutral_paths(item, folders) for item in value]
    if not isinstance(value, str):
        return value
    for pattern, neutral in NEUTRAL_PATHS:
        value = pattern.sub(neutral, value)
    for folder, neutral in folders.items():
        value = re.sub(re.escape(folder) + r"(?![\w.-])", neutral, value)
    return value


def scrubbed(records: list[Record]) -> list[Record]:
    """Return the records without the paths, the name and the clock of the machine that made them."""
    header, *rest = with_neutral_paths(records, neutral_folders(records))
    for each in [header, *(record["header"] for record in rest if record.get("r") == "joined")]:
        each["started"] = NEUTRAL_START
        each.pop("machine", None)
        if each.get("host"):
            each["host"] = NEUTRAL_HOST
    return [header, *rest]


def store_answer(recording: Path) -> None:
    """Diagnose a recording, and write the result beside it."""
    answer = leaklab.load(recording).result.to_dict()
    text = json.dumps(answer, indent=1) + "\n"
    recording.with_suffix(".json").write_text(text, encoding="ascii")


def add(recording: Path, name: str) -> None:
    """Put a scrubbed copy of a recording into the corpus, with its answer."""
    leaklab.load(recording)  # It raises for a file that is no recording.
    records = read_records(recording)
    if not records:
        raise leaklab.LeaklabError(f"{recording} is gzipped or from mprof, and the corpus takes plain recordings")
    copy = CORPUS / f"{name}.leaklab"
    copy.write_bytes(b"".join(encode(record) for record in scrubbed(records)))
    store_answer(copy)


def store_all_answers() -> None:
    """Write the answer of every recording in the corpus again."""
    for recording in sorted(CORPUS.glob("*.leaklab")):
        store_answer(recording)


def checked_name(name: str) -> str:
    """Return the name, if it has the form that the tests read."""
    if not NAME.fullmatch(name):
        raise argparse.ArgumentTypeError(f"{name!r} is not KIND--VERDICT--STORY in small letters")
    return name


def main() -> None:
    """Run the command that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    adding = commands.add_parser("add", help="add a recording and its answer")
    adding.add_argument("recording", type=Path)
    adding.add_argument("name", type=checked_name)
    commands.add_parser("store", help="store every answer again")
    options = parser.parse_args()
    try:
        if options.command == "add":
            add(options.recording, options.name)
        else:
            store_all_answers()
    except leaklab.LeaklabError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
