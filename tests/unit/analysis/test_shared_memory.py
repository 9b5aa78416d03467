"""Pinned memory and files in tmpfs are the job's memory, although they are no private pages of its process."""

import pytest

from leaklab.model.site import Site
from leaklab.model.units import GB, MB
from leaklab.recording import records
from leaklab.recording.records.memory import OTHER_FILES
from leaklab.watcher.probes.pinned_memory import PinnedPool
from tests.support import made_up

STEPS = range(1, 401)
CACHE_SITE = Site("/job/train.py", 4)
CACHE = 3


def cache(**fields):
    stage = records.Stage(CACHE, "cache", CACHE_SITE, element_bytes=MB, capacity=5000, **fields)
    return records.Pipeline(2, CACHE_SITE, [stage], measured=True)


def doubled_to_hold(count):
    """The bytes of a pool whose every region is twice the last."""
    taken = 2 * MB
    while taken < count:
        taken = 2 * taken + 2 * MB
    return taken


def with_a_pool(taken, cached=lambda step: 0, in_malloc=lambda step: 0):
    pool = PinnedPool()
    for step in STEPS:
        pool.follow(taken(step), cached(step))
        sample = made_up.sample(step, in_malloc(step), pinned=pool.taken - pool.spare, pinned_spare=pool.spare)
        sample.stages = {CACHE: records.StageContents(cached(step), cached(step) // MB)}
        sample.rss += pool.taken
        sample.mapped += pool.taken
        yield sample


def test_a_cache_in_a_pool_that_doubles_grows_at_its_own_rate():
    result = made_up.result_of(cache(), *with_a_pool(lambda step: doubled_to_hold(step * MB), lambda step: step * MB))
    (finding,) = result.findings

    assert (result.verdict, finding.kind, finding.line) == ("bounded", "dataset-cache", 4)
    assert finding.bytes_per_step == pytest.approx(MB, rel=0.02)
    assert result.ledger["kept_by_allocator"] == pytest.approx(110 * MB, abs=5 * MB)
    assert abs(result.ledger["unexplained"]) < 5 * MB
    assert "mapped_files" not in result.ledger


def test_a_pool_that_stays_as_it_is_does_not_hide_a_cache_in_malloc():
    samples = with_a_pool(lambda step: 256 * MB, lambda step: step * MB, in_malloc=lambda step: step * MB)

    assert {sample.pinned for sample in samples} <= {255 * MB, 256 * MB}


def test_pinned_memory_that_piles_up_beside_a_full_cache_is_a_leak():
    result = made_up.result_of(cache(), *with_a_pool(lambda step: step * MB, lambda step: 2 * GB, lambda step: 2 * GB))

    assert result.verdict == "leak"
    assert result.summary.startswith("Leak: +1.0 MB a step")
    assert any("Pinned host memory" in finding.summary for finding in result.findings)


def test_a_pool_that_has_warmed_up_is_steady():
    result = made_up.result_of(*with_a_pool(lambda step: doubled_to_hold(min(step, 10) * MB)))

    assert (result.verdict, result.findings) == ("steady", [])


def in_tmpfs(*others):
    samples = [made_up.sample(step, tmpfs={CACHE: step * MB}) for step in STEPS]
    return made_up.result_of(cache(on_disk=True, in_tmpfs=True, unwritten=True), *samples, *others)


def test_a_cache_file_in_tmpfs_holds_memory():
    result = in_tmpfs()
    (finding,) = result.findings

    assert (result.verdict, finding.kind, finding.line) == ("bounded", "dataset-cache", 4)
    assert (finding.holder, finding.facts["in_tmpfs"]) == ("cache()'s file in tmpfs", True)
    assert finding.bytes_per_step == pytest.approx(MB, rel=0.02)
    assert finding.ceiling_bytes == pytest.approx(5 * GB, rel=0.02)
    assert result.ledger == {"datasets": 399 * MB, "unexplained": 0}
    assert not any("holds no memory" in note for note in result.notes)


def test_it_counts_toward_the_limit_once():
    limits = records.Limits([records.Limit("cgroup", 2 * GB, others=400 * MB)], t=20)
    left = 2 * GB - made_up.sample(0).rss - 400 * MB

    assert in_tmpfs(limits).forecast.steps_to_limit == pytest.approx(left / MB, rel=0.02)


def test_it_is_not_also_listed_as_unseen():
    censuses = [records.Census(tmpfs_bytes=GB + 20 * time * MB, t=time) for time in (1, 10, 20)]

    assert in_tmpfs(*censuses).unseen == []


def test_a_cache_on_a_disk_holds_none():
    result = made_up.result_of(cache(on_disk=True), *map(made_up.sample, STEPS))

    assert result.verdict == "steady"
    assert any("holds no memory" in note for note in result.notes)


def test_other_files_that_pile_up_in_tmpfs_are_a_leak():
    result = made_up.result_of(*[made_up.sample(step, tmpfs={OTHER_FILES: step * MB}) for step in STEPS])

    assert (result.verdict, [finding.kind for finding in result.findings]) == ("leak", ["tmpfs-files"])
    assert result.ledger == {"tmpfs": 399 * MB, "unexplained": 0}
