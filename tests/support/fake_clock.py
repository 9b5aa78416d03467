"""A clock that moves only when a test moves it."""


class FakeClock:
    """Stands in for `time.perf_counter` when called, and for `time.thread_time` through `cpu_time`."""

    def __init__(self, start=1000.0):
        self._now = start  # Not zero, which the watcher takes to mean "never".
        self._cpu_time = 0.0

    def __call__(self):
        return self._now

    def cpu_time(self):
        return self._cpu_time

    def advance(self, seconds):
        """Let time pass, as in a wait."""
        self._now += seconds

    def work(self, seconds):
        """Let time pass with the processor in use."""
        self._now += seconds
        self._cpu_time += seconds
