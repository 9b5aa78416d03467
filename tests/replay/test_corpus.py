"""Every recording in tests/corpus gives the answer that is stored beside it, and the one that its name says.

A name is KIND--VERDICT--STORY. benchmarks/corpus.py adds a recording, and stores the answers after a deliberate change.
"""

import json
import re
from pathlib import Path

import pytest

from leaklab.analysis.kinds import KINDS
from leaklab.recording.lines import decode
from tests.support.corpus import NAMES, diagnosis_of

REPOSITORY = Path(__file__).resolve().parents[2]
CORPUS = REPOSITORY / "tests" / "corpus"

VERDICTS = {"stall", "leak", "bounded", "spike", "inconclusive", "steady"}
WITHOUT_A_FINDING = {"healthy", "no-finding"}
KINDS_OF_LOGS_ONLY = {"host-killed", "harmless-warning"}

# The keys of these are part of the answer, so one more is a change, and no new field.
TABLES = {"ledger", "phases", "devices", "peak_by_phase"}
MACHINE_PATH = re.compile(r"(?<![\w.])/(tmp|work|root|home|Users|usr|opt|var|private|mnt)/|pyenv|venv|conda|:\\\\Users")


def answer_of(name):
    """Return the result of a recording as its JSON file would hold it."""
    return json.loads(json.dumps(diagnosis_of(name).result.to_dict()))


def differences(stored, given, field="answer"):
    """Yield a line for each place where an answer is not the stored one. It may have fields that are new."""
    if isinstance(stored, dict) and isinstance(given, dict):
        yield from differences_of_fields(stored, given, field)
    elif isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given):
        for index, item in enumerate(stored):
            yield from differences(item, given[index], f"{field}[{index}]")
    elif not is_same_value(stored, given):
        yield f"{field} was {stored!r}, and is {given!r}"


def differences_of_fields(stored, given, field):
    """Yield the differences between two JSON objects."""
    for key, value in stored.items():
        if key in given:
            yield from differences(value, given[key], f"{field}.{key}")
        else:
            yield f"{field}.{key} is gone"
    if field.rpartition(".")[2] in TABLES:
        for key in sorted(given.keys() - stored.keys()):
            yield f"{field}.{key} is new"


def is_same_value(stored, given):
    """Tell whether two values are equal, apart from the last digits of a fit, in which versions of numpy differ."""
    if type(stored) in (int, float) and type(given) in (int, float):
        return given == pytest.approx(stored, rel=1e-6)
    return type(stored) is type(given) and stored == given


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_gives_its_stored_answer(name):
    stored = json.loads((CORPUS / f"{name}.json").read_text())

    assert list(differences(stored, answer_of(name))) == []


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_gives_the_answer_that_its_name_says(name):
    kind, verdict, _story = name.split("--")
    answer = answer_of(name)
    kinds = [finding["kind"] for finding in answer["findings"]]

    assert answer["verdict"] == verdict
    if kind in WITHOUT_A_FINDING:
        assert kinds == []
    else:
        assert kinds[:1] == [kind]


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_and_its_answer_name_no_machine(name):
    recording = (CORPUS / f"{name}.leaklab").read_text()
    answer = (CORPUS / f"{name}.json").read_text()
    header = decode(recording.splitlines()[0].encode())

    assert MACHINE_PATH.search(recording) is None
    assert MACHINE_PATH.search(answer) is None
    assert header["host"] in ("example-host", None)
    assert "machine" not in header


def test_every_kind_has_a_recording():
    recorded = {name.split("--")[0] for name in NAMES}

    assert recorded - WITHOUT_A_FINDING == {kind.name for kind in KINDS}


def test_every_file_in_the_folder_of_kinds_is_in_their_list():
    files = {file.stem for file in (REPOSITORY / "leaklab" / "analysis" / "kinds").glob("[!_]*.py")}
    assert files == {kind.name.replace("-", "_") for kind in KINDS}


def test_the_docs_describe_every_kind():
    tables = (REPOSITORY / "docs" / "verdicts.md").read_text(encoding="utf-8").partition("## Kinds")[2]
    described = set(re.findall(r"^\| `([a-z-]+)` \|", tables, flags=re.MULTILINE))
    assert described - KINDS_OF_LOGS_ONLY == {kind.name for kind in KINDS}


def test_every_verdict_has_a_recording():
    recorded = {name.split("--")[1] for name in NAMES}

    assert recorded == VERDICTS


def test_every_answer_has_a_recording():
    assert sorted(answer.stem for answer in CORPUS.glob("*.json")) == NAMES


@pytest.mark.parametrize(
    ("given", "count"),
    [
        ({"line": 7, "seconds": 2.0000001, "ledger": {}, "new": 1}, 0),
        ({"line": 8, "seconds": 2.1, "ledger": {}}, 2),
        ({"line": None, "ledger": {}}, 2),
        ({"line": 7, "seconds": 2.0, "ledger": {"arrays": 1}}, 1),
    ],
)
def test_the_comparison_allows_only_new_fields_and_last_digits(given, count):
    stored = {"line": 7, "seconds": 2.0, "ledger": {}}

    assert len(list(differences(stored, given))) == count
