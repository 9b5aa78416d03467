"""What a census does with more names than it can record, and with memory that it cannot size."""

import sys
import threading
from types import SimpleNamespace

import pytest

from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.heap import beyond_reach, census, families, roots
from leaklab.watcher.heap.holders import Root


def census_of(names, monkeypatch):
    tier = families.joined([Root(name, [bytes(10_000)]) for name in names])
    monkeypatch.setattr(census, "_WALK_SECONDS", 60)
    monkeypatch.setattr(roots, "tiers", lambda *_: [tier])
    return census.CensusTaker(Recorder(lambda _: None), {}, {}).take(threading.get_ident(), deep=False)


def test_numbered_variables_are_one_holder_and_the_others_keep_their_names(monkeypatch):
    taken = census_of([f"layer{number}_out" for number in range(500)] + ["x1", "x2"], monkeypatch)
    named = {holder.path: holder for holder in taken.holders if holder.parent is None}
    assert set(named) == {"layer*_out", "x1", "x2"}
    family = named["layer*_out"]
    assert (family.role, family.type, family.length) == ("family", "list", None)
    assert family.bytes == pytest.approx(500 * 10_000, rel=0.03)
    assert taken.unlisted_bytes == 0


def test_the_bytes_of_the_names_that_are_left_out_are_told(monkeypatch):
    taken = census_of(["a" * length for length in range(1, 201)], monkeypatch)
    listed = sum(holder.bytes for holder in taken.holders if holder.parent is None)
    assert listed < taken.unlisted_bytes
    assert listed + taken.unlisted_bytes == pytest.approx(200 * 10_000, rel=0.03)


@pytest.mark.parametrize(("started", "backends"), [({}, []), ({"cpu": 1}, ["JAX"])])
def test_jax_counts_once_it_has_been_started(started, backends, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax._src.xla_bridge", SimpleNamespace(_backends=started))
    taken = records.Census()
    beyond_reach.note_in(taken)
    assert taken.backends == backends
