"""Amounts over the steps of a run: their axis, their trend and their forecast."""
