import gc
import sys
from types import ModuleType

from leaklab.watcher.cpython import user_code


def test_listing_the_users_modules_among_thousands_brings_on_no_collection(monkeypatch):
    for number in range(5000):
        monkeypatch.setitem(sys.modules, f"library{number}", ModuleType(f"library{number}"))
    user_code.user_modules()  # Each file is judged once.
    gc.collect()
    before = gc.get_stats()[0]["collections"]

    assert "__main__" in user_code.user_modules()
    assert gc.get_stats()[0]["collections"] == before
