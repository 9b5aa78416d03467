"""The redactor on single records, and on damaged ones."""

import ast
import copy
import json
import random
import sysconfig
import warnings
from pathlib import Path

import pytest

from leaklab.recording.pseudonyms import Pseudonyms
from leaklab.recording.redaction import Redactor
from leaklab.recording.skeleton import skeleton
from tests.support.private_programs import LEAKING, markers_in
from tests.support.recordings import lines_of

SAMPLE = Path(__file__).parents[2] / "samples" / "version-1.leaklab"
SITE = ["/MARKfolder/train.py", 3]
RARE_RECORDS = [
    {"r": "card", "id": "0", "name": "MARKcard", "devices": ["GPU:0"], "others": [{"pid": 7, "name": "MARKprocess"}]},
    {
        "r": "exhaustion",
        "error": "ResourceExhaustedError",
        "device": "GPU:0",
        "op": "MARKlayer/Conv2D",
        "dtype": "float",
        "stack": [SITE],
        "shapes": {"MARKplaceholder": [1]},
        "holders": [{"path": 'sys["MARKkey"]', "parent": "sys", "bytes": 1}],
        "tensors": [{"shape": [1], "dtype": "float32", "bytes": 4}],
    },
    {"r": "leftovers", "kept": [{"what": "outputs", "holder": "Out", "largest": ["Out[31]", 5], "error": "MARKerror"}]},
    {"r": "census", "holders": [], "garbage": [{"type": "MARKclass", "through": [["MARKclass", "MARKattribute"]]}]},
    {"r": "stall", "threads": [{"name": "a thread", "inside": "MARKcode:MARKfunction", "lock": "MARKlock"}]},
    {"r": "experiment", "name": "weigh", "target": 'sys["MARKkey"]', "freed": 5},
    {"r": "usage", "device": "GPU:0", "shapes": {'x["MARKkey"]': [1]}},
    {"r": "worker", "name": "MARKworker-2"},
    {"r": "note", "id": "census", "text": "The census probe is switched off (KeyError at a.py:12: 'MARKkey' (x))."},
    {"r": "note", "id": "NVML", "text": "The NVML probe is switched off (the driver does not answer: MARKdriver)."},
    {"r": "end", "how": "exception", "detail": "MARKerror: MARKmessage"},
]


def kept(record, redactor=None):
    return (redactor or Redactor()).record({"t": 0, **record})


def spoiled(value):
    """Every copy that has a marker in the place of one value, or as one more key."""
    yield "MARKspoiled"
    yield {"MARKspoiled": "MARKspoiled"}
    if isinstance(value, str):
        yield f"{value} MARKspoiled"
    elif isinstance(value, list):
        yield from ([other, *value[1:]] for item in value[:1] for other in spoiled(item))
        yield [*value, "MARKspoiled"]
    elif isinstance(value, dict):
        yield {**value, "MARKspoiled": 1}
        yield from ({**value, key: other} for key in list(value)[:25] for other in spoiled(value[key]))


def test_a_marker_in_any_field_of_any_record_is_left_out():
    redactor = Redactor()
    real_header, *lines = lines_of(SAMPLE)
    records = {line["r"]: line for line in lines if line["r"] != "source"}.values()  # The last of each type.
    tried = 0
    for record in [*records, *({"t": 0, **record} for record in RARE_RECORDS)]:
        assert redactor.record(record)
        for damaged in spoiled(record):
            before = copy.deepcopy(damaged)
            assert markers_in(json.dumps(redactor.record(damaged))) == set(), damaged
            assert damaged == before
            tried += 1
    assert tried > 500
    for header in spoiled(real_header):
        if isinstance(header, dict):
            assert markers_in(json.dumps(redactor.header(header))) == set(), header


@pytest.mark.parametrize(
    "record",
    [
        {"r": "end", "how": "stopped", "detail": "it had made 1,300 steps"},
        {"r": "end", "how": "signal", "code": 137, "detail": "SIGKILL", "oom_killed": True},
        {
            "r": "note",
            "id": "oom",
            "text": "After 3.5 min, the OOM killer ended another process of the job or beside it.",
        },
        {"r": "note", "id": "child processes", "text": "The child processes probe is switched off (it needs /proc)."},
        {"r": "stall", "outside": True, "threads": [{"wait": "requests", "inside": "selectors.py:select"}]},
        {"r": "census", "holders": [{"path": "logging.root.manager.loggerDict", "parent": None, "role": "library"}]},
        {"r": "environment", "values": {"tensorflow": "2.16.0rc1", "malloc": "glibc"}},
    ],
)
def test_what_leaklab_and_libraries_say_stays(record):
    assert kept(record) == {"t": 0, **record}


def test_a_probe_that_failed_keeps_the_place_and_loses_the_message():
    assert kept(RARE_RECORDS[-3])["text"] == "The census probe is switched off (KeyError at a.py:12)."


def test_a_value_in_a_signature_is_replaced_and_a_shape_is_not():
    signature = {"x": "float32[None, 3]", "y": "31337", "mask": "True"}
    assert kept({"r": "trace", "signature": signature})["signature"] == signature | {"y": "value 1", "mask": "value 2"}


@pytest.mark.parametrize(
    ("command", "left"),
    [
        (["/MARKfolder/train.py", "MARKinput.py"], ["train.py"]),
        (["/usr/bin/python3", "-u", "-m", "package.train", "MARKargument"], ["-m", "package.train"]),
        (["python", "-c", "MARKcode", "MARKinput.py"], []),
        (["server: MARKtitle x.py"], []),
    ],
)
def test_only_the_program_stays_of_a_command(command, left):
    assert Redactor().header({"command": command})["command"] == left


def test_a_child_process_does_not_replace_the_sources_of_the_job():
    job, child, source = Redactor(), Redactor(), {"r": "source", "file": "/job/train.py", "text": "pass\n"}
    job.header({})
    assert (kept(source, job)["file"], kept(source, child)["file"]) == ("train.py", "./train.py")


def test_keys_of_any_form_are_hidden_and_keep_their_pseudonyms():
    chance, pseudonyms = random.Random(1), Pseudonyms()
    pseudonyms.learn("users rows")
    parts = ['"', "]", "[", ".", '"]', '["', " ", "\n", "()", "MARKkey", "77665544", "<local>", " element ", "é"]
    for _ in range(3000):
        text = "".join(chance.choices(parts, k=chance.randint(0, 8)))
        for path in (f'users["{text}"]', f"users.{text}"):
            clean = pseudonyms.path(path)
            assert markers_in(clean) == set() and clean.startswith("users"), path
            assert pseudonyms.path(path) == clean
    assert pseudonyms.path('users["a"].rows[3]') != pseudonyms.path('users["b"].rows[3]')
    assert pseudonyms.path('users["a"].rows[3]').endswith('"].rows[3]')


def names_by_line(source):
    nodes = [ast.parse(source)]
    for node in nodes:
        if not isinstance(node, ast.JoinedStr):
            nodes += ast.iter_child_nodes(node)
    return sorted((node.lineno, node.id) for node in nodes if isinstance(node, ast.Name))


@pytest.mark.parametrize("module", ["argparse", "dataclasses", "tokenize", "textwrap", "statistics"])
def test_a_skeleton_has_the_same_names_on_the_same_lines_and_no_text(module):
    source = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text(encoding="utf-8")
    bare = skeleton(source, False, lambda _: "key 1")
    assert names_by_line(bare) == names_by_line(source)
    constants = [node.value for node in ast.walk(ast.parse(bare)) if isinstance(node, ast.Constant)]
    assert "#" not in bare and {text.strip() for text in constants if isinstance(text, str)} <= {"", "key 1"}


def test_a_skeleton_keeps_the_length_of_a_loop_and_no_other_number():
    bare = skeleton("PIN = 4321\nSTEPS = 5_000\nfor _ in range(2, STEPS): f(0.25, 1if x else 0x99)\n", False, str)
    assert bare == "PIN = 0\nSTEPS = 5_000\nfor _ in range(2, STEPS): f(0, 0 if x else 0)\n"


@pytest.mark.parametrize(
    "source",
    [
        LEAKING,
        'x = f"{d["MARKinner"]} {y!r:MARKformat}"\n',
        "x = rb'MARKbytes' b'''MARK\\\nmore'''\n",
        "Dear MARKname, this is a template.\n",
        "!curl -H MARKheader\nx = 1\n",
        "%%writefile notes\nMARKcontent\n",
        "x = 'MARKunclosed\n",
    ],
)
def test_no_source_gives_its_text_away_or_warns(source):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        record = kept({"r": "source", "file": "Cell [1]", "text": source})
    assert (markers_in(json.dumps(record)), warned) == (set(), [])
