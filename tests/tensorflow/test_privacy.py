"""A job that retraces, with markers in the names of its functions, arguments, ops and stages."""

import pytest

from tests.support import privacy
from tests.support.commands import views_of
from tests.support.private_programs import RETRACING

# Its tensors are full of 1234.5678, which is nowhere in its source.
SOURCE = RETRACING.replace("8], 1.0,", "8], 617.2839 * 2,")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return privacy.record(tmp_path_factory.mktemp("privacy"), SOURCE)


def test_no_marker_reaches_a_redacted_report(recording, tmp_path):
    places = "feature function loader keyword op stage"
    privacy.check_that_no_marker_reaches_a_redacted_report(tmp_path, recording, places)


def test_the_diagnosis_stays(recording, tmp_path):
    privacy.check_that_the_diagnosis_stays(tmp_path, recording, SOURCE)


def test_redaction_knows_every_field_that_a_job_writes(recording):
    privacy.check_that_redaction_knows_every_field(recording)


def test_no_value_of_a_tensor_is_recorded_or_shown_even_without_redaction(recording, tmp_path):
    assert "617.2839 * 2" in recording.read_text()
    assert "1234.56" not in recording.read_text()
    assert "1234.56" not in str(views_of(tmp_path, "report", recording))
