"""What changed between two steps, or between two runs."""
