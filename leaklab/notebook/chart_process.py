"""The process that draws a running cell's chart.

Its first line of input gives the recording and the limit. It answers each further line with the
run so far, as one line of JSON.
"""

from __future__ import annotations

import json
import sys

from leaklab.api.run import Run
from leaklab.model.errors import LeaklabError


def main() -> None:
    path, limit = json.loads(sys.stdin.readline())
    run = Run(path, limit)
    for _ in sys.stdin:
        try:
            bundle = run._repr_mimebundle_()
        except LeaklabError:  # The kernel reports it, when the cell has ended.
            bundle = None
        print(json.dumps(bundle), flush=True)


if __name__ == "__main__":
    main()
