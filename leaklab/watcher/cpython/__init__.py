"""Every interpreter trick: frames, tracing, the collector, forks and pending calls."""
