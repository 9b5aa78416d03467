"""From the log of a job to an explanation: read, then parse, then causes. See pipeline.py."""
