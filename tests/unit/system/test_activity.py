import pytest

from leaklab.system.activity import Activity, total


@pytest.mark.parametrize(
    ("after", "is_busy"),
    [
        (Activity(cpu=100.1, traffic=1e6), False),  # Threads that only wake and sleep.
        (Activity(cpu=100, traffic=1e6 + 2000), False),  # A few lines of a log.
        (Activity(cpu=103, traffic=1e6), True),
        (Activity(cpu=100, traffic=5e6), True),  # A download.
        (Activity(cpu=60, traffic=1e6), True),  # A child process has ended.
    ],
)
def test_what_counts_as_work_in_ten_seconds(after, is_busy):
    assert after.rate_since(Activity(cpu=100, traffic=1e6), 10).is_busy == is_busy


def test_the_work_of_processes_adds_up():
    assert total(iter([Activity(1, 10), Activity(2, 20)])) == Activity(3, 30)
    assert total([]) == Activity(0, 0)
