import gzip
import json
import subprocess
import sys

import leaklab
from tests.support.logs.jobs import JOBS

TEXT = JOBS["fragmented"].text


def test_the_command_reads_gzip_from_standard_input_without_tensorflow(tmp_path):
    program = (
        "import sys; sys.modules['tensorflow'] = None; from leaklab.cli.main import main;"
        f"sys.argv = ['leaklab', 'explain', '-', '--json', {str(tmp_path / 'out.json')!r}]; sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", program], input=gzip.compress(TEXT.encode()), capture_output=True)

    assert done.returncode == 0, done.stderr
    assert b"Fragmentation" in done.stdout
    assert json.loads((tmp_path / "out.json").read_text()) == leaklab.explain(text=TEXT).to_dict()
