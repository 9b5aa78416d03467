import pytest

from leaklab.system.activity import Activity, WorkOfChildren, total


@pytest.mark.parametrize(
    ("after", "is_busy"),
    [
        (Activity(cpu=100.1, traffic=1e6), False),  # Threads that only wake and sleep.
        (Activity(cpu=100, traffic=1e6 + 2000), False),  # A few lines of a log.
        (Activity(cpu=103, traffic=1e6), True),
        (Activity(cpu=100, traffic=5e6), True),  # A download.
        (Activity(cpu=100.2, traffic=1e6, queued=9.5), True),  # Work that a crowded machine starves.
        (Activity(cpu=100.1, traffic=1e6, queued=1), False),  # Waking and sleeping on such a machine.
        (Activity(cpu=60, traffic=1e6), True),  # A child process has ended.
    ],
)
def test_what_counts_as_work_in_ten_seconds(after, is_busy):
    assert after.rate_since(Activity(cpu=100, traffic=1e6), 10).is_busy == is_busy


def test_the_work_of_processes_adds_up():
    assert total(iter([Activity(1, 10), Activity(2, 20)])) == Activity(3, 30)
    assert total([]) == Activity(0, 0)


def work_in_a_minute(children, share_of_a_core, share_queued=0):
    """The rate that is counted for children which the system charges in hundredths of a second."""
    work = WorkOfChildren()
    for tenth in range(1, 601):
        cpu = round(share_of_a_core * tenth / 10, 2)
        reading = Activity(cpu, 300 * tenth, share_queued * tenth / 10)
        work.add(dict.fromkeys(range(children), reading), now=tenth / 10)
    work.add({}, now=60)
    return work.done.rate_since(Activity(), 60)


def test_the_watchers_of_many_idle_workers_do_not_hide_a_stall():
    assert not work_in_a_minute(children=32, share_of_a_core=0.005).is_busy


def test_the_work_of_a_child_counts_after_it_has_ended():
    assert work_in_a_minute(children=1, share_of_a_core=0.1).is_busy


def test_on_a_crowded_machine_one_starved_worker_is_at_work_and_many_idle_ones_are_not():
    assert work_in_a_minute(children=1, share_of_a_core=0.02, share_queued=0.95).is_busy
    assert not work_in_a_minute(children=32, share_of_a_core=0.005, share_queued=0.1).is_busy
