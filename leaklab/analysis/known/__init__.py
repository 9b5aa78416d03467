"""Holders that are known: a table of them, and how a finding is looked up in it."""
