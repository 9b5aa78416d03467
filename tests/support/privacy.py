"""Records the programs that have markers in them, and checks what redaction makes of a recording."""

from leaklab.recording.redaction import Redactor
from tests.support.commands import text_and_result, views_of
from tests.support.private_programs import FOLDER, LEFT, RIGHT, markers_in
from tests.support.recordings import lines_of
from tests.support.running import LEAKLAB, marked_lines, run_command, write_program

_VARIABLES = {"TF_CONFIG": '{"task": {"type": "MARKworker"}}', "TF_GPU_ALLOCATOR": "MARKsetting"}
# Their keys are the program's own names, and no fields.
_TABLES = ("types", "types_grown", "adds", "signature", "shapes")


def record(parent, source, *options):
    """Run a program among marked files, variables and arguments, and return its recording."""
    folder = parent / FOLDER
    for package, module in (("left", LEFT), ("right", RIGHT)):
        (folder / package).mkdir(parents=True)
        write_program(folder / package, module, "util.py")
    (folder / "MARKinput.txt").touch()
    script = write_program(folder, source)
    run_command(folder, [*LEAKLAB, "run", "-o", "run.leaklab", *options, script, "MARKargument"], _VARIABLES)
    return folder / "run.leaklab"


def check_that_no_marker_reaches_a_redacted_report(folder, recording, places):
    assert markers_in(recording.read_text()) >= {f"MARK{place}" for place in places.split()}
    assert markers_in(str(views_of(folder, "report", recording)))
    assert markers_in(str(views_of(folder, "report", recording, "--redact"))) == set()


def check_that_the_diagnosis_stays(folder, recording, source):
    _, plain = text_and_result(folder, "report", recording, "--limit", "3GB")
    _, clean = text_and_result(folder, "report", recording, "--limit", "3GB", "--redact")
    assert [plain["findings"][0]["line"]] == marked_lines(source)
    assert _outline(clean) == _outline(plain)


def check_that_redaction_knows_every_field(recording):
    """It drops a field that it does not know, which is safe but makes the diagnosis poorer."""
    _, *written = lines_of(recording)
    written.sort(key=lambda record: record["r"] != "source")  # Sources tell which names may stay.
    redactor = Redactor()
    redacted = filter(None, map(redactor.record, written))
    lost = _all_fields(written) - _all_fields(redacted)
    assert {field[-1] for field in lost if "numbers" not in field} <= {"files"}  # Both are left out on purpose.


def _outline(result):
    findings = [(finding["kind"], finding["line"], finding["bytes"]) for finding in result["findings"]]
    return result["verdict"], result["forecast"], findings


def _all_fields(records):
    return {field for record in records for field in _fields(record, (record["r"],))}


def _fields(value, within):
    """Yield the path of each field in a JSON value."""
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, within)
    elif isinstance(value, dict) and within[-1] not in _TABLES:
        for key, item in value.items():
            yield (*within, key)
            yield from _fields(item, (*within, key))
