import pytest

from leaklab.supervisor.options import OutputOptions
from leaklab.supervisor.output_paths import Reservation
from leaklab.supervisor.reporter import Reporter
from leaklab.supervisor.run_files import RunFiles


@pytest.fixture
def reporter_of(tmp_path, monkeypatch):
    """Make the reporter of a run in an empty folder, whose job has written these bytes to run.leaklab."""
    monkeypatch.chdir(tmp_path)

    def make(contents, **options):
        output = OutputOptions(**options)
        reservation = Reservation("run.leaklab", output, "train", worker=None)
        (tmp_path / "run.leaklab").write_bytes(contents)
        return Reporter(RunFiles(reservation, output), output)

    return make
