import os

from leaklab.system.header import new_header


def test_only_the_allocators_variables_are_recorded(monkeypatch):
    monkeypatch.setenv("MALLOC_ARENA_MAX", "2")
    monkeypatch.setenv("TF_SECRET", "planted")
    monkeypatch.setenv("RANK", "3")
    header = new_header("run", ["train.py"], os.getpid(), limit=1000)

    assert (header.environment["MALLOC_ARENA_MAX"], header.worker, header.limit) == ("2", "rank-3", 1000)
    assert "planted" not in repr(header)


def test_an_attached_job_is_not_given_this_processs_variables(monkeypatch):
    monkeypatch.setenv("MALLOC_ARENA_MAX", "2")
    monkeypatch.setenv("RANK", "3")
    header = new_header("attach", ["python"], os.getpid())

    assert header.worker is None
    assert "MALLOC_ARENA_MAX" not in header.environment
