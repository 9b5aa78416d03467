"""The file format: its records, and how they are written, thinned, redacted and read."""
