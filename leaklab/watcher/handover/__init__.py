"""The folder that `leaklab run` puts on the job's PYTHONPATH. Every Python of the job can import what lies here."""
