"""Questions about recorded source."""

import pytest

from leaklab.analysis.source import Code
from leaklab.model.site import Site

SOURCE = """\
class Trainer:
    def log(self, loss, image):
        self.history["loss"].append(loss)
        self.history["images"].append(image)

    def lookup(self, key):
        if key not in self.known:
            self.known[key] = compute(key)
        self.by_step[key] = 1

frame = concat([frame, row])
total += [row]
ready.put(row)
"""
CODE = Code({"job.py": SOURCE, "broken.py": "def (", "Cell [2]": "%%leaklab\nseen.add(1)\n"})


@pytest.mark.parametrize(
    ("path", "site"),
    [
        ('trainer.history["images"]', Site("job.py", 4)),
        ('trainer.history["loss"]', Site("job.py", 3)),
        ("trainer.known", Site("job.py", 8)),
        ("frame", Site("job.py", 11)),
        ("total", Site("job.py", 12)),
        ("ready.queue", Site("job.py", 13)),
        ("seen", Site("Cell [2]", 2)),
        ("unheard_of", None),
    ],
)
def test_the_line_that_adds(path, site):
    assert CODE.adder(path, None) == site


def test_a_dict_is_a_memo_only_if_it_is_asked_first():
    assert CODE.is_memo("trainer.known", Site("job.py", 8))
    assert not CODE.is_memo("trainer.by_step", Site("job.py", 9))


def test_a_name_leads_to_the_line_that_binds_it():
    code = Code({"job.py": "print(ahead)\nahead, behind = tee(clips)\nahead = None\n"})
    assert code.binding("ahead.buffer[0]", "job.py") == Site("job.py", 2)
    assert code.binding("other", "job.py") is None
