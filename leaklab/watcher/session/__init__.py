"""One watching from start to end: what is wired to what, what is looked at when, and the launcher of `leaklab run`."""
