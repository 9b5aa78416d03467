"""The process that stands outside the job, in `leaklab run` and `leaklab attach`."""
